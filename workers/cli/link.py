"""Track linking."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.errors import BadInput
from app.extras import require
from workers.cli.audited import shown
from workers.cli.common import DateOrder, Encoding, Json, Sheet, adjusted, checked, get_settings, opened
from workers.cli.output import print_object, print_rows, progress, say
from workers.cli.track_files import Datum, System, Tracks, read_points

if TYPE_CHECKING:
    from app.service.linking.views import Company, Links

link = typer.Typer(help="Find the tracks and trips that belong to one vehicle.")

_MODEL = "The folder that link train wrote."
Scorer = Annotated[
    Literal["best", "evidence", "paper"],
    typer.Option(help="evidence: time-aligned evidence; paper: the paper's network; best: both."),
]
Top = Annotated[int, typer.Option(min=1, max=100, help="How many candidates to list.")]
_CLOCK = typer.Option(min=1, max=600, help="By how many seconds two clocks may differ; 60 unless set.")
Clock = Annotated[int, _CLOCK]


@link.command()
def train(
    tracks: Tracks,
    out: Annotated[Path, typer.Option(help="The folder for the model. It is made if it is missing.")],
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    effort: Annotated[float, typer.Option(min=0.01, max=100, help="How long to train; 1 takes some minutes.")] = 1.0,
    clock_s: Clock = 60,
    pretrain: Annotated[bool, typer.Option(help="Let the network learn to guess masked cells first.")] = True,
    datum: Datum = "wgs84",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Train a model on dense tracks. It needs no labels."""
    require("link")
    from app.feed.mapping import Mapping
    from app.tracks.linking import training
    from app.tracks.linking.bundle import bundle_of
    from app.tracks.linking.model import FILE, save_model
    from app.writing import check_outputs, replacing

    points = read_points(tracks, datum, adjusted(Mapping(), date_order=date_order, encoding=encoding, sheet=sheet))
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out names a folder, and {out} is a file")
    out.mkdir(parents=True, exist_ok=True)
    check_outputs([out / FILE], [])
    with replacing(out / FILE) as draft, _stages() as tell:  # a folder that cannot be written fails before the work
        trained = training.train(bundle_of(points)[1], clock_s, seed, effort, pretrain, tell)
        save_model(trained.model, draft)
    accuracy = {name: round(share, 4) for name, share in trained.accuracy.items()}
    summary = {"model": str(out), "tracks": trained.tracks, "precision": trained.model.about.precision}
    print_object(summary | {"held_out_accuracy": accuracy}, json)


@link.command()
def score(
    tracks: Tracks,
    pairs: Annotated[Path, typer.Argument(metavar="PAIRS", help="A table with track ids in the columns a and b.")],
    model: Annotated[Path, typer.Option(help=_MODEL)],
    scorer: Scorer = "best",
    datum: Datum = "wgs84",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Give the probability that each pair of tracks is one vehicle."""
    require("link")
    from app.feed.mapping import Mapping
    from app.service.linking.tracks import score_pairs
    from app.tracks.linking.model import load_model

    loaded, mapping = load_model(model), adjusted(Mapping(), date_order=date_order, encoding=encoding, sheet=sheet)
    points = read_points(tracks, datum, mapping)
    print_rows(score_pairs(loaded, points, pairs, adjusted(Mapping(), encoding=encoding), scorer), json)


@link.command()
def search(
    tracks: Tracks,
    among: Annotated[Path | None, typer.Option(help="Search among these tracks, not among TRACKS themselves.")] = None,
    trips: Annotated[bool, typer.Option("--trips", help="Search among the stored trips. It takes no model.")] = False,
    model: Annotated[Path | None, typer.Option(help=_MODEL)] = None,
    top: Top = 5,
    clock_s: Annotated[int | None, _CLOCK] = None,
    scorer: Scorer = "best",
    datum: Datum = "wgs84",
    among_datum: Annotated[System | None, typer.Option(help="That of --among, where it is another.")] = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Find each track's best match among tracks or stored trips, or that it has none."""
    if trips == bool(model) or (trips and among):
        raise BadInput("give either --trips, to search the stored trips, or --model, to search tracks")
    if model and clock_s:
        raise BadInput("a model has its own limit for clocks: give --clock-s to link train")
    require("link" if model else "gps")
    from app.feed.mapping import Mapping

    mapping = adjusted(Mapping(), date_order=date_order, encoding=encoding, sheet=sheet)
    points = read_points(tracks, datum, mapping)
    if model:
        from app.service.linking.tracks import search_tracks
        from app.tracks.linking.model import load_model

        loaded = load_model(model)
        others = read_points(among, among_datum or datum, mapping) if among else None
        with _searching() as tell:
            links = search_tracks(loaded, points, others, top, get_settings().timezone, scorer, tell)
    else:
        from app.service.linking.company import LinkOptions
        from app.service.linking.trips import trips_of_tracks

        with opened() as runtime, _searching() as tell:
            found = shown(trips_of_tracks(runtime, points, LinkOptions(top=top, clock_s=clock_s or 60), tell))
        for warning in found["warnings"]:
            say(warning)
        links = found["links"]
    print_rows(links if json else map(_row, links), json)


@link.command()
def companions(trip_id: str, top: Top = 5, clock_s: Clock = 60, json: Json = False) -> None:
    """List the stored trips that moved with this one."""
    from app.service.linking.company import LinkOptions, companions_of

    with opened() as runtime:
        found = shown(companions_of(runtime, trip_id, LinkOptions(top=top, clock_s=clock_s)))
    _print_company(found, json)


@link.command()
def sightings(
    vehicle: Annotated[str, typer.Argument(help="A plate, with or without its colour.")],
    since: Annotated[str, typer.Option(help="A time or a date.")],
    until: Annotated[str | None, typer.Option(help="A day later, unless it is given.")] = None,
    top: Top = 5,
    clock_s: Clock = 60,
    json: Json = False,
) -> None:
    """List the stored trips that moved with the cameras' sightings of a plate, whatever plate their tags give."""
    from app.service.linking.company import SightingsQuery, trips_of_sightings

    query = checked(SightingsQuery, since=since, until=until, top=top, clock_s=clock_s)
    with opened() as runtime:
        found = shown(trips_of_sightings(runtime, vehicle, query))
    _print_company(found, json)


def _print_company(found: "Company", json: bool) -> None:
    columns = ["trip_id", "vehicle_id", "probability", "shared", "missed", "offset_s", "begin", "end"]
    print_rows(found["trips"], json, columns, "No other trip passed the same gantries at about the same times.")


def _row(links: "Links") -> dict[str, Any]:
    """Those that are assigned, or else the likeliest."""
    listed = [one for one in links["candidates"] if one["assigned"]] or links["candidates"][:1]
    names = [one.get("trip_id") or one["track_id"] for one in listed]
    row = {"track_id": links["track_id"], "match": "\n".join(names) if links["match"] else "no match"}
    row["vehicle_id"] = "\n".join(one["vehicle_id"] or "-" for one in listed if one["assigned"])
    row["probability"] = "\n".join(f"{one['probability']:.3f}" for one in listed)
    return row | {"offset_s": "\n".join(f"{one['offset_s']:.0f}" for one in listed if one["assigned"])}


@contextmanager
def _searching() -> Iterator[Callable[[float], None]]:
    with progress("Searching") as tell:
        yield lambda share: tell(f"Searching: {share:.0%}")


@contextmanager
def _stages() -> Iterator[Callable[[str, float], None]]:
    """Training is long, so a log gets a line for each stage too."""
    begun = set()
    with progress("Training") as show:

        def tell(stage: str, share: float) -> None:
            if stage not in begun:
                begun.add(stage)
                say(stage)
            show(f"{stage}: {share:.0%}")

        yield tell
