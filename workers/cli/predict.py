"""The predict command."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.errors import BadInput, GantrycastError
from app.prediction.answer import MAX_STEPS, MAX_TOP, ModelName, Options, Prediction
from workers.cli.audited import shown
from workers.cli.common import DateOrder, Encoding, Feed, Json, Sheet, adjusted, get_settings, opened
from workers.cli.output import print_json, print_rows, say

if TYPE_CHECKING:
    from app.feed.mapping import Mapping
    from app.service.runtime import Runtime

SHOWN = 200  # predictions in a table; --json prints all

commands = typer.Typer()


@commands.command()
def predict(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Reads of trips so far.")] = None,
    trip: Annotated[str | None, typer.Option(help="A stored trip that is in transit.")] = None,
    vehicle: Annotated[str | None, typer.Option(help="A vehicle that is in transit.")] = None,
    model: ModelName = "best",
    top: Annotated[int | None, typer.Option(min=1, max=MAX_TOP, help="The length of each list; 5 by default.")] = None,
    min_probability: Annotated[float, typer.Option(min=0, max=1, help="Leave out what is less likely.")] = 0.0,
    steps: Annotated[int, typer.Option(min=1, max=MAX_STEPS, help="Also say where it is this many gantries on.")] = 1,
    feed: Feed = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Predict each trip in the files as of its last read, or one that is in transit. Stores nothing."""
    if sum(map(bool, (files, trip, vehicle))) != 1:
        raise BadInput("name files, or one --trip, or one --vehicle")
    options = Options(model, top, min_probability, steps)
    mapping = adjusted(get_settings().mapping(feed), date_order=date_order, encoding=encoding, sheet=sheet)
    with opened() as runtime:
        answers = _from_files(runtime, files, mapping, options) if files else [_live(runtime, trip, vehicle, options)]
        if json:
            print_json(map(_recorded, answers))
            return
        listed = list(map(_recorded, answers))
    print_rows(map(prediction_row, listed[:SHOWN]), False, empty="No trips: a read needs a trip id or a vehicle id.")
    if len(listed) > SHOWN:
        say(f"Showing {SHOWN} of {len(listed):,} trips; --json prints all.")


def _recorded(answer: Prediction) -> Prediction:
    shown({"vehicle_id": answer["vehicle_id"], "trip_id": answer["trip_id"]})  # spares a search of all the rest
    return answer


def _from_files(runtime: "Runtime", files: list[Path], mapping: "Mapping", options: Options) -> Iterable[Prediction]:
    from app.service.files import read_files
    from app.service.models import NoModel
    from app.service.predict import load_predictor, predict_trips, traffic_around, trips_in

    batch = read_files(runtime, files, mapping)
    if batch.rejects:
        cause = f"{batch.rejects[0].origin}: {batch.rejects[0].reason}"
        if batch.reads.is_empty():
            raise BadInput(f"no record could be read. {cause}")
        say(f"{len(batch.rejects):,} records could not be read and are left out. The first is {cause}")
    if (predictor := load_predictor(runtime)) is None:
        raise NoModel
    trips = trips_in(batch.reads, runtime.settings.silence_us)
    return predict_trips(runtime, predictor, trips, traffic_around(runtime, predictor, trips), options)


def _live(runtime: "Runtime", trip: str | None, vehicle: str | None, options: Options) -> Prediction:
    from app.service.transit import predict_stored

    [answer] = predict_stored(runtime, [trip] if trip else [], [vehicle] if vehicle else [], options)
    if "error" in answer:
        raise GantrycastError(answer["error"]["message"])
    return answer


def prediction_row(answer: Prediction) -> dict[str, Any]:
    def lines(options: list[Any], *names: str) -> str:
        return "\n".join(
            f"{one['probability']:4.0%} {next((one[name] for name in names if one.get(name)), 'leaves')}"
            f" {one.get('eta', '')[11:16]}"
            for one in options
        )

    row = {
        "trip": "\n".join(filter(None, (answer["vehicle_id"], answer["trip_id"]))),
        "next": answer["error"]["message"] if "error" in answer else lines(answer["next"], "name", "gantry"),
        "exit": lines(answer["exits"], "station_name", "station", "last_gantry_name", "last_gantry"),
    }
    if "basis" in answer:
        row["rests on"] = answer["basis"].replace("; ", "\n")
    if ahead := answer.get("ahead"):
        row[f"{len(ahead)} gantries on"] = lines(ahead[-1]["gantries"], "name", "gantry")
    return row
