"""Route families."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.errors import BadInput
from workers.cli.audited import shown
from workers.cli.common import DateOrder, Encoding, Json, Sheet, adjusted, checked, get_settings, opened
from workers.cli.output import print_json, print_rows, progress, say

if TYPE_CHECKING:
    from app.service.corridors.views import Corridors, FamilyView

commands = typer.Typer()
_END = "A GeoJSON region; for stored trips also the id or name of a station or gantry."
_GEOJSON = (".geojson", ".json")


@commands.command()
def corridors(
    origin: Annotated[str, typer.Option("--from", help=_END)],
    destination: Annotated[str, typer.Option("--to", help=_END)],
    tracks: Annotated[Path | None, typer.Option(help="A file or folder of GPS tracks; else the stored trips.")] = None,
    vigilance: Annotated[float | None, typer.Option(help="Higher gives finer families; 0.94 unless set.")] = None,
    cell: Annotated[float | None, typer.Option(help="The grid's step in degrees; 0.01 unless set.")] = None,
    method: Annotated[Literal["best", "paper"] | None, typer.Option(help="paper is one pass of plain ART1.")] = None,
    datum: Annotated[Literal["wgs84", "gcj02"], typer.Option(help="Of the tracks and regions.")] = "wgs84",
    stay_minutes: Annotated[float | None, typer.Option(help="A stay this long ends a trip; 240 unless set.")] = None,
    since: Annotated[str | None, typer.Option(help="Of a stored trip's start.")] = None,
    until: str | None = None,
    vehicle_class: Annotated[str | None, typer.Option(help="Only stored trips of this class.")] = None,
    saved: Annotated[
        Path | None, typer.Option(help="Keep the families here; if it exists, add the runs to it.")
    ] = None,
    out: Annotated[list[Path] | None, typer.Option(help="Write the families as .csv or .geojson.")] = None,
    out_runs: Annotated[Path | None, typer.Option(help="Write each run's corridor as CSV.")] = None,
    families: Annotated[bool, typer.Option("--families", help="With --json, print families and not runs.")] = False,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Find the distinct routes that traffic takes from one place to another."""
    from app.feed.mapping import Mapping
    from app.service.corridors import files
    from app.service.corridors.options import JourneyOptions, TrackOptions

    of_tracks = _given(cell=cell, stay_minutes=stay_minutes)
    of_trips = _given(since=since, until=until, vehicle_class=vehicle_class)
    for name in of_trips if tracks else of_tracks:
        raise BadInput(f"--{name.replace('_', '-')} is only for {'stored trips' if tracks else '--tracks'}")
    given = _given(vigilance=vigilance, method=method, datum=datum) | of_tracks | of_trips
    files.check_outputs(out or [], out_runs, saved, [Path(origin), Path(destination), *filter(None, [tracks])])
    before = files.load_families(saved) if saved and saved.exists() else None
    ends = [_end(text, datum, bool(tracks)) for text in (origin, destination)]
    with progress("Reading") as show:

        def report(step: str, share: float) -> None:
            show(f"{step.capitalize()} ({share:.0%})")

        if tracks:
            from app.service.corridors.tracks import families_of_tracks

            options = checked(TrackOptions, **given)
            mapping = adjusted(Mapping(), date_order=date_order, encoding=encoding, sheet=sheet)
            found = families_of_tracks(
                tracks, ends[0], ends[1], get_settings().timezone, options, before, mapping, report
            )
        else:
            from app.service.corridors.journeys import families_of_trips

            query = checked(JourneyOptions, **given)
            with opened() as runtime:
                found = families_of_trips(runtime, ends[0], ends[1], query, before, report)
                if out_runs or (json and not families):
                    shown(found.runs.to_dicts())
    files.write_outputs(found, out or [], out_runs, saved)
    _print(found, json, families)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _end(text: str, datum: Literal["wgs84", "gcj02"], must_be_region: bool) -> Any:
    from app.extras import require

    if not must_be_region and not text.lower().removesuffix(".gz").endswith(_GEOJSON):
        return text
    require("gps")
    from app.tracks.regions import read_region

    return read_region(Path(text), datum)


def _print(found: "Corridors", json: bool, families: bool) -> None:
    for warning in found.warnings:
        say(warning)
    if json:
        print_json(found.families if families else found.run_rows())
    elif found.families:
        print_rows(map(_row, found.families), False)


def _row(family: "FamilyView") -> dict[str, Any]:
    row: dict[str, Any] = {"corridor": family["corridor"], "share": f"{family['share']:.1%}", "runs": family["runs"]}
    row |= {"km": family["km"], "minutes": family["minutes"]}
    row["10% to 90%"] = f"{family['minutes_low']:,.1f} to {family['minutes_high']:,.1f}"
    row["minutes by class"] = {
        its["vehicle_class"]: its["minutes"] for its in family["classes"] if its["vehicle_class"]
    }
    return row | ({"gantries": family["gantries"]} if family["gantries"] is not None else {})
