"""Puts the commands together, and turns a user's mistake into one line."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from app.errors import GantrycastError
from workers.cli import (
    alerts,
    backtest,
    corridors,
    data,
    doctor,
    feed,
    jobs,
    keys,
    link,
    maps,
    match,
    models,
    orders,
    outlook,
    predict,
    privacy,
    processes,
    rejects,
    simulation,
    travel_times,
    trips,
)
from workers.cli.audited import audit_commands
from workers.cli.common import COLLECT_AFTER
from workers.cli.output import say

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for group in (
    data.commands,
    models.commands,
    predict.commands,
    trips.commands,
    outlook.commands,
    match.commands,
    corridors.commands,
    processes.commands,
    doctor.commands,
    privacy.commands,
    simulation.commands,
):
    cli.add_typer(group)
travel = typer.Typer(help="Travel times, their forecasts and the fastest route.")
for group in (travel_times.commands, backtest.commands):
    travel.add_typer(group)
for name, group in {
    "travel": travel,
    "link": link.link,
    "alerts": alerts.alerts,
    "watch": orders.vehicle_list("watch", "The watch list: each trip of these vehicles raises an alert."),
    "exempt": orders.vehicle_list("exempt", "The exempt list: patrol and maintenance vehicles, which raise none."),
    "closures": orders.closures,
    "trips": trips.trips,
    "models": models.models,
    "maps": maps.maps,
    "network": data.network,
    "feed": feed.commands,
    "rejects": rejects.commands,
    "jobs": jobs.commands,
    "keys": keys.keys,
}.items():
    cli.add_typer(group, name=name, no_args_is_help=True)
audit_commands(cli)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("gantrycast"))
        raise typer.Exit


@cli.callback()
def gantrycast(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Predicts where vehicles on an expressway go next, where they leave and when, from ETC gantry reads."""


def main() -> None:
    gc.set_threshold(*COLLECT_AFTER)
    atexit.register(gc.freeze)  # or Python would walk every imported module several times on its way out
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that everything is closed in order
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        cli()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (GantrycastError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
