"""A set of families as data, which later runs are added to."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from app.errors import BadInput, TooLarge
from app.tracks.corridors.art1 import MAX_CATEGORIES
from app.tracks.corridors.patterns import Patterns, distinct
from app.tracks.corridors.profiles import Profiles

MAX_SAVED_BYTES = 256 * 1024 * 1024
FINEST_CELL, COARSEST_CELL = 0.0005, 1.0

Method = Literal["best", "paper"]
_Whole = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Route(msgspec.Struct):
    """A family's typical run."""

    places: list[tuple[float, float]]  # longitude, latitude
    gantries: list[str] | None
    km: float | None


class Family(msgspec.Struct):
    """See `Profiles`. By the paper's method the cells are ART1's template, and have no shares."""

    route: Route
    cells: list[_Whole]
    cover: list[_Share] = []
    seen: list[_Share] = []


class FamilySet(msgspec.Struct, tag="gantrycast families 1", tag_field="format"):
    """Family i is corridor i + 1. Of each run it keeps a hash in place of its ids, its corridor, class and time."""

    ends: str  # a hash of the source, origin and destination
    method: Method
    vigilance: Annotated[float, msgspec.Meta(gt=0, le=1)]
    cell: Annotated[float, msgspec.Meta(ge=FINEST_CELL, le=COARSEST_CELL)]
    families: Annotated[list[Family], msgspec.Meta(max_length=MAX_CATEGORIES)] = []
    runs: list[tuple[_Whole, _Whole, str | None, _Whole]] = []

    def __post_init__(self) -> None:
        sizes = ({len(one.cells) * (self.method == "best"), len(one.cover), len(one.seen)} for one in self.families)
        if any(len(its) > 1 for its in sizes) or any(run[1] > len(self.families) for run in self.runs):
            raise ValueError("its parts do not agree")

    def templates(self) -> Patterns:
        cells = [np.array(family.cells, np.int64) for family in self.families]
        return Patterns(np.cumsum([0, *map(len, cells)]), np.concatenate([np.empty(0, np.int64), *cells]))

    def profiles(self) -> Profiles | None:
        if not self.families:
            return None
        cells = self.templates()
        vocabulary = distinct(cells.codes)
        cover = np.concatenate([family.cover for family in self.families], dtype=np.float32)
        seen = np.concatenate([family.seen for family in self.families], dtype=np.float32)
        return Profiles(vocabulary, cells.matrix(vocabulary, cover), cells.matrix(vocabulary, seen))


def family_of(profiles: Profiles, row: int, route: Route) -> Family:
    cover, seen = (
        matrix[[row]].toarray()[0].astype(float).round(6).clip(0, 1) for matrix in (profiles.cover, profiles.seen)
    )
    cells = np.flatnonzero(cover)
    return Family(route, profiles.vocabulary[cells].tolist(), cover[cells].tolist(), seen[cells].tolist())


def encode_families(families: FamilySet) -> bytes:
    data = msgspec.json.encode(families)
    if len(data) > MAX_SAVED_BYTES:
        raise TooLarge(
            f"the families would pass the limit for a saved set of {MAX_SAVED_BYTES >> 20} MiB; begin a new one"
        )
    return data


def decode_families(data: bytes, name: str) -> FamilySet:
    if len(data) > MAX_SAVED_BYTES:
        raise TooLarge(f"{name} is larger than the limit for saved families of {MAX_SAVED_BYTES >> 20} MiB")
    try:
        return msgspec.json.decode(data, type=FamilySet)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise BadInput(f"{name} is not a saved set of route families: {str(error)[:200]}") from None
