import ast
import json
import re
from typing import get_args

import pytest
from playwright.sync_api import expect

from app.alerts.alert import Handling, Subject
from app.alerts.tuning import Kind, Severity
from app.api.pages import FOLDER
from app.feed.read import KINDS
from app.service.jobs import Kind as JobKind
from app.service.jobs import State
from app.service.processes import Role
from app.service.progress import Step, TrackStep
from app.travel.board import Basis, Level
from tests.dashboard.browsing import busy_noon, go, watched_trip

STRINGS, PROSE = (json.loads((FOLDER / "words" / name).read_text("utf-8")) for name in ("strings.json", "prose.json"))
SCRIPTS = "".join(path.read_text("utf-8") for path in FOLDER.rglob("*.js"))
SLOT = re.compile(r"\{\w+\}")


def test_every_string_is_in_both_languages_with_the_same_slots():
    for english, chinese in [*STRINGS.values(), *PROSE.items()]:
        assert english and sorted(SLOT.findall(re.sub("{advice}|{verb}", "", english))) == sorted(SLOT.findall(chinese))
        assert re.search("[\u4e00-\u9fff；]|km/h", chinese)


def test_every_string_that_a_script_names_exists_and_every_other_is_for_a_code():
    assert set(re.findall(r'\bt\("([^"]+)"', SCRIPTS)) <= STRINGS.keys()
    by_code = re.findall(r'(?:`(\w+)\.\$|(?:named|codesOf|options)\("(\w+)")', SCRIPTS)
    groups = {name for match in by_code for name in match}
    assert [key for key in STRINGS if f'"{key}"' not in SCRIPTS and key.partition(".")[0] not in groups] == []


def test_every_code_of_the_service_has_words():
    codes = {"kind": Kind, "means": Kind, "severity": Severity, "handling": Handling, "subject": Subject}
    codes |= {"job": State, "step": Step, "process": Role, "job_kind": JobKind, "congestion": Level, "basis": Basis}
    wanted = {f"{group}.{code}" for group, literal in codes.items() for code in get_args(literal)}
    wanted |= {f"step.{step}" for step in get_args(TrackStep)}
    assert (wanted | {f"read.{kind}" for kind in KINDS}) - STRINGS.keys() == set()


def test_the_service_still_says_each_phrase_that_is_translated():
    trees = (ast.parse(path.read_text("utf-8")) for path in FOLDER.parents[1].rglob("*.py"))
    said = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    parts = {part.strip(" %:;,") for phrase in PROSE for part in re.split(r"\{\w+\}|[:;,] ", phrase)}
    assert {part for part in parts if part not in said} == set()


@pytest.mark.highway
def test_sentences_follow_the_language_and_keep_names_as_they_are(runtime, dashboard):
    busy_noon(runtime)
    watched_trip(runtime, "V1", note="Stolen")
    page = dashboard(locale="zh-CN")
    expect(go(page, "vehicles?q=V1")).to_contain_text(re.compile(r"关注名单车辆：Stolen.*依据：[\d,]+ 个同入口的行程"))
    sentences = {
        "Turned back: passed Hill 2 7 min after passing it the other way": "掉头：反向通过 7 分钟后，又经过 Hill 2",
        "Its tag was not read at 3 working gantries in a row, from C to E; cameras saw it at 2 of them": (
            "从 C 至 E，连续 3 个正常门架未读到通行介质；其中 2 处有牌识记录"
        ),
        "The clock of (B) is about 5 min behind": "(B) 的时钟慢约 5 分钟",
        "2 of its points are far from every road": "有 2 个点远离所有道路",
        "Something new": None,
    }
    translated = "(all) => import('./dashboard/words/prose.js').then(({translate}) => all.map(translate))"
    assert page.evaluate(translated, list(sentences)) == list(sentences.values())
    page.get_by_role("button", name="English").click()
    page.reload()
    expect(page.locator("main")).to_contain_text("On the watch list: Stolen")
    expect(page.locator("html")).to_have_attribute("lang", "en")
