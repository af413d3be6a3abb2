"""Forecasts of past travel times."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from workers.cli.common import DateOrder, Encoding, Json, Sheet, adjusted, get_settings
from workers.cli.output import print_object, progress

commands = typer.Typer()
WEEK = 7 * 24 * 60


@commands.command()
def backtest(
    speeds: Annotated[Path, typer.Argument(help="A file of five-minute speeds, or a folder of them.")],
    since: Annotated[str, typer.Option("--from", metavar="DATE", help="The day or time of the first forecast.")],
    minutes: Annotated[int, typer.Option(min=1, max=WEEK, help="How far ahead each forecast is made.")],
    out: Annotated[Path, typer.Option(metavar="FILE.parquet", help="Where to write the forecasts.")],
    method: Annotated[Literal["best", "paper", "arima"], typer.Option(help="The paper's is ARIMA.")] = "best",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Forecast each five minutes of a speed file from a date on, using only rows that are at least so much older."""
    from app.service.backtest import backtest

    settings = get_settings()
    mapping = adjusted(settings.mapping(None), date_order=date_order, encoding=encoding, sheet=sheet)
    with progress("Starting") as show:
        done = backtest(settings, speeds, mapping, since, minutes, "best" if method == "best" else "arima", out, show)
    print_object(done, json)
