"""Commands on the simulated province."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.errors import BadInput
from workers.cli.common import Json, get_settings
from workers.cli.output import print_object, progress
from workers.cli.processes import Port

commands = typer.Typer()


@commands.command()
def simulate(
    out: Annotated[Path | None, typer.Option(help="Write network/, reads/ and truth/ into this folder.")] = None,
    kafka: Annotated[bool, typer.Option("--kafka", help="Produce mainland records to Kafka.")] = False,
    topic: Annotated[
        str | None, typer.Option(help="The topic; {kind} stands for gantry, entry, exit or plate.")
    ] = None,
    speed: Annotated[float | None, typer.Option(min=0.001, help="Produce this many times as fast as life.")] = None,
    form: Annotated[Literal["jsonl", "csv", "parquet"], typer.Option("--format")] = "jsonl",
    full: Annotated[bool, typer.Option("--full", help="Pad gantry records to 200 fields.")] = False,
    extras: Annotated[bool, typer.Option("--extras", help="Also write roads, GPS tracks, regions and speeds.")] = False,
    first_day: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"])] = datetime(2024, 5, 13),
    days: Annotated[int, typer.Option(min=1, max=366)] = 7,
    trips_per_day: int = 20_000,
    stations: int = 600,
    anomalies: Annotated[int, typer.Option(min=0, help="Abnormal trips of each kind, on the last day.")] = 0,
    faults: Annotated[int, typer.Option(min=0, help="Faulty gantries of each kind, on the last day.")] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    json: Json = False,
) -> None:
    """Simulate a province's traffic, into files or Kafka."""
    from app.prediction.calendar import Calendar
    from app.simulation.files import write_folder
    from app.simulation.province import build_province
    from app.simulation.simulator import Simulator

    if bool(out) == kafka:
        raise BadInput("say where the records go: --out FOLDER or --kafka")
    if extras and kafka:
        raise BadInput("--extras writes files, so it needs --out FOLDER")
    province, calendar = build_province(seed, stations), Calendar("Asia/Shanghai")
    simulator = Simulator(province, seed, trips_per_day)
    dates = [first_day.date() + timedelta(number) for number in range(days)]
    traffic = (simulator.day(day, calendar.is_rest_day(day)) for day in dates)
    if anomalies or faults:
        traffic = (simulator.planted(day, anomalies, faults) if day.date == dates[-1] else day for day in traffic)
    with progress("Simulating"):
        if out:
            reads = write_folder(out, province, traffic, form, full, extras)
        else:
            from app.service.simulated_feed import produce_days

            reads = produce_days(get_settings(), province, traffic, topic, speed, full)
    print_object({"days": days, "reads": reads}, json)


@commands.command()
def demo(
    port: Port = 8000,
    browser: Annotated[bool, typer.Option(help="Open the dashboard, where there is a screen.")] = True,
    stations: Annotated[int, typer.Option(min=20, help="There are twice as many gantries.")] = 200,
    trips_per_day: Annotated[int, typer.Option(min=2000, help="More take longer to start.")] = 16_000,
) -> None:
    """Run everything on a simulated province, apart from any real data."""
    from workers.demo import run_demo

    run_demo(port, stations, trips_per_day, browser)
