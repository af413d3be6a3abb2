"""Commands for records that could not be read."""

from typing import Annotated

import typer

from workers.cli.audited import shown
from workers.cli.common import MOST, DateOrder, Encoding, Feed, Json, adjusted, get_settings, opened
from workers.cli.output import print_object, print_rows

commands = typer.Typer(help="Records that could not be read.")


@commands.command("list")
def list_(
    after: Annotated[int, typer.Option(min=0, max=2**62, help="Start after this id.")] = 0,
    limit: Annotated[int, typer.Option(min=1, max=MOST)] = 100,
    json: Json = False,
) -> None:
    """List rejects, oldest first. With --json each has its bytes too."""
    from app.service.rejects import list_rejects

    with opened() as runtime:
        print_rows(list_rejects(runtime, after, limit), json, ["id", "origin", "reason"], "No rejects.")


@commands.command()
def retry(
    ids: Annotated[list[int] | None, typer.Argument(help="All, if none is given.")] = None,
    feed: Feed = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Read rejects again, under their feed's present mapping or the one named."""
    from app.service.rejects import retry_rejects

    named = get_settings().mapping(feed) if feed else None
    with opened() as runtime:
        counts = retry_rejects(
            runtime, ids or None, lambda own: adjusted(named or own, date_order=date_order, encoding=encoding)
        )
        print_object(shown(vars(counts)), json)
