"""What can be checked in the manual without running it."""

import re
import shlex
import tomllib
from itertools import dropwhile

import pytest
import typer

from app.api.application import create_app
from app.settings import Settings
from tests.docs.manual import CHINESE_README, DOCS, NOT_RUN, PAGES, README, ROOT, RUN, anchors, blocks, links, spans
from workers.cli.main import cli

PROGRAM = typer.main.get_command(cli)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def calls(script):
    """The arguments of each `gantrycast` in a shell script, also where Compose or make runs it."""
    script = script.replace("\\\n", " ")
    script = re.sub(r"docker compose run .*? api ", "gantrycast ", script)
    script = re.sub(r"make demo ARGS='(.*?)'", r"gantrycast demo \1", script)
    for line in script.splitlines():
        for command in re.split(r" [&|]+ |; |=\$\(", line) if "gantrycast " in line else ():
            words = list(dropwhile(lambda word: "=" in word, shlex.split(command.removesuffix(")"), comments=True)))
            if words and re.fullmatch(r"(.*/bin/)?gantrycast", words[0]):
                yield words[1:]


def options(command):
    return {"--help", *(name for one in command.params for name in (*one.opts, *one.secondary_opts))}


def unknown(arguments):
    """The subcommand or the options that do not exist. Capitals stand for any."""
    command, words = PROGRAM, list(arguments)
    while hasattr(command, "commands") and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        name = words.pop(0)
        if not (command := command.commands.get(name)):
            return [name]
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in options(command)]


def test_a_wrong_command_or_option_is_noticed():
    script = "A=1 gantrycast alerts lost && KEY=$(gantrycast keys create --roll x)\ngantrycast import x --json  # --no"
    assert [unknown(call) for call in calls(script)] == [["lost"], ["--roll"], []]


@each_page
def test_commands_and_their_options_exist(page):
    inline = [f"gantrycast {span}" if span.split()[0] in PROGRAM.commands else span for span in spans(page)]
    scripts = [*inline, *(block.text for block in blocks(page, RUN, NOT_RUN))]
    assert {" ".join(call): unknown(call) for script in scripts for call in calls(script) if unknown(call)} == {}


@each_page
def test_no_shell_block_escapes_the_tests_by_its_language(page):
    assert {block.language for block in blocks(page)} <= {RUN, NOT_RUN, "csv", "js", "json", "python", "toml", "yaml"}


def test_examples_of_settings_are_accepted():
    examples = [tomllib.loads(block.text) for page in PAGES for block in blocks(page, "toml")]
    assert examples
    for example in examples:
        assert Settings(**example).model_fields_set == set(example)


def test_endpoints_exist(runtime):
    def general(path):
        return re.sub(r"\{.*?\}", "{}", path)

    paths = create_app(runtime).openapi()["paths"]
    served = {f"{method.upper()} {general(path)}" for path, methods in paths.items() for method in methods}
    named = {general(span) for page in PAGES for span in spans(page) if re.fullmatch(r"[A-Z]+ /\S+", span)}
    assert named and named - served == set()


@each_page
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if "://" not in link and not leads_somewhere(link)] == []


@pytest.mark.parametrize("readme", [README, CHINESE_README], ids=lambda page: page.name)
def test_a_readme_links_to_every_other_page(readme):
    assert set(PAGES) - {ROOT / link.partition("#")[0] for link in links(readme)} <= {readme}


def test_the_pages_that_the_source_names_exist():
    patterns = ("app/**/*.py", "workers/**/*.py", "benchmarks/**/*.py", "deploy/*", "*.yml")
    texts = (path.read_text("utf-8") for pattern in patterns for path in ROOT.glob(pattern))
    named = {ROOT / name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named and named - set(DOCS) == set()


def test_both_readmes_have_the_same_commands():
    def commands(page):
        return [(block.language, re.sub(r" *# .*", "", block.text)) for block in blocks(page)]

    assert commands(CHINESE_README) == commands(README)


def test_both_readmes_have_the_same_figures():
    def figures(page, heading):
        section = page.read_text("utf-8").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        return sorted(re.findall(r"\d+(?:[.,]\d+)*", section))

    assert figures(CHINESE_README, "指标") == figures(README, "Figures") != []
