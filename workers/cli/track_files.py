"""What the commands on GPS tracks share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from workers.cli.common import get_settings
from workers.cli.output import say

if TYPE_CHECKING:
    import polars as pl

    from app.feed.mapping import Mapping

System = Literal["wgs84", "gcj02"]
Tracks = Annotated[Path, typer.Argument(metavar="TRACKS", help="A file of GPS points, or a folder of them.")]
Datum = Annotated[System, typer.Option(help="The coordinate system of the tracks.")]
RoadsDatum = Annotated[System, typer.Option(help="The coordinate system of the roads.")]


def read_points(path: Path, datum: System, mapping: "Mapping") -> "pl.DataFrame":
    from app.tracks.read import read_tracks

    tracks = read_tracks(path, get_settings().timezone, datum, mapping)
    for warning in tracks.warnings:
        say(warning)
    return tracks.points
