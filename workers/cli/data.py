"""Commands that load files of reads and of the network."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from app.errors import BadInput
from workers.cli.audited import shown
from workers.cli.common import DateOrder, Encoding, Feed, Files, Json, Sheet, adjusted, get_settings, opened
from workers.cli.output import print_object, progress, say

if TYPE_CHECKING:
    from app.service.files import Progress

commands = typer.Typer()
network = typer.Typer(help="The declared network.")


@commands.command("import")
def import_(
    files: Files,
    feed: Feed = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Load history. Importing a file twice stores nothing new."""
    from app.service.files import import_files

    mapping = adjusted(get_settings().mapping(feed), date_order=date_order, encoding=encoding, sheet=sheet)
    with opened() as runtime, progress("Importing") as show:
        done = import_files(runtime, files, mapping, feed, _counting(show))
        shown(vars(done))
    _report(done, json)


@commands.command()
def replay(
    files: Files,
    speed: Annotated[float | None, typer.Option(min=0.001, help="Times as fast as it happened; else at once.")] = None,
    feed: Feed = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Feed files through the live path."""
    from app.service.files import replay_files

    mapping = adjusted(get_settings().mapping(feed), date_order=date_order, encoding=encoding, sheet=sheet)
    with opened() as runtime, progress("Replaying") as show:
        done = replay_files(runtime, files, mapping, feed, speed, _counting(show))
        shown(vars(done))
    _report(done, json)


def _counting(show: Callable[[str], None]) -> "Callable[[Progress], None]":
    return lambda done: show(f"{done.stored:,} stored, {done.duplicates:,} duplicates, {done.rejected:,} rejected")


def _report(done: "Progress", as_json: bool) -> None:
    print_object({"stored": done.stored, "duplicates": done.duplicates, "rejected": done.rejected}, as_json)
    if reject := done.first_reject:
        cause = f"{reject.origin}: {reject.reason} (see `gantrycast rejects list`)"
        if not done.any_read:
            raise BadInput(f"no record could be read. {cause}")
        say(f"Some records could not be read. The first is {cause}")


@network.command("import")
def import_network(
    files: Files, feed: Feed = None, encoding: Encoding = None, sheet: Sheet = None, json: Json = False
) -> None:
    """Load gantries, stations or segments. The next rebuild uses them."""
    from app.service import files as service

    mapping = adjusted(get_settings().mapping(feed), encoding=encoding, sheet=sheet)
    with opened() as runtime:
        print_object(shown(service.import_network(runtime, files, mapping)), json)
