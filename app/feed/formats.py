"""The known record formats, and which of a source's columns feeds which field."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from app.feed.mapping import READ_FIELDS, Mapping

KEPT = "extra."  # the prefix of a field that holds one of the columns kept as evidence
SET_FIELDS = "name it under `fields` in a [feeds.NAME] table of the settings file (for a file, pass --feed NAME)"


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    kind: str
    columns: dict[str, tuple[str, ...]]  # field -> the columns that may hold it, best first
    mainland: bool = False


def _mainland(name: str, kind: str, **columns: tuple[str, ...]) -> Format:
    shared = {
        "trip_id": ("passId",),
        "vehicle_id": ("vehiclePlate", "VLP"),
        "plate_colour": ("VLPC",),
        "vehicle_class": ("vehicleType",),
        "medium": ("mediaType",),
        "lane": ("laneNum",),
        "tag_id": ("obuSn",),
    }
    merged = {field: columns.get(field, ()) + shared.get(field, ()) for field in shared | columns}
    return Format(f"mainland {name}", kind, merged, mainland=True)


OWN = Format("gantrycast read", "gantry", {field: (field,) for field in READ_FIELDS})
TRANSACTION = _mainland(
    "gantry transaction", "gantry", point_id=("gantryId",), time=("transTime",), record_id=("tradeId",)
)
PLATE_READ = _mainland("plate read", "camera", point_id=("gantryId",), time=("picTime",), record_id=("picId",))
ENTRY_RECORD = _mainland(
    "entry",
    "entry",
    point_id=("enTollStationId",),
    time=("enTime",),
    vehicle_id=("enVehicleId", "enVLP"),
    plate_colour=("enVLPC",),
    vehicle_class=("enVehicleType",),
)
EXIT_RECORD = _mainland(
    "exit",
    "exit",
    point_id=("exTollStationId",),
    time=("exTime",),
    vehicle_id=("exVehicleId", "exVLP", "enVehicleId"),
    plate_colour=("exVLPC",),
    vehicle_class=("exVehicleType", "enVehicleType"),
)

# The first of these that a record fills decides its format. Entry comes last, since the others repeat its fields.
_MARKS = (
    ("extime", EXIT_RECORD),
    ("transtime", TRANSACTION),
    ("pictime", PLATE_READ),
    ("extollstationid", EXIT_RECORD),
    ("exvehicleid", EXIT_RECORD),
    ("picid", PLATE_READ),
    ("tradeid", TRANSACTION),
    ("gantryid", TRANSACTION),
    ("entime", ENTRY_RECORD),
    ("entollstationid", ENTRY_RECORD),
)
_ONLY_MAINLAND = {"extime", "transtime", "pictime", "entime", "passid", "tradeid", "picid"}


@dataclass(frozen=True)
class Layout:
    """One format as a source spells it."""

    format: Format
    columns: dict[str, str]  # field -> the source's column


@dataclass(frozen=True)
class Plan:
    """How to read the records that have one set of columns."""

    marks: tuple[tuple[str, Layout], ...]  # a record takes the layout of the first of these columns that it fills
    default: Layout

    @property
    def layouts(self) -> list[Layout]:
        return list({layout.format: layout for layout in (self.default, *(mark[1] for mark in self.marks))}.values())


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its case, spacing and punctuation.

    >>> fold("Trip ID "), fold("obuSn"), fold("门架种类（实体/虚拟）")
    ('tripid', 'obusn', '门架种类实体虚拟')
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_columns(wanted: dict[str, tuple[str, ...]], names: Sequence[str]) -> dict[str, str]:
    """For each field, the first of its possible columns that is among `names`."""
    spelt = {fold(name): name for name in reversed(names) if fold(name)}
    found = {field: [spelt[key] for key in map(fold, options) if key in spelt] for field, options in wanted.items()}
    return {field: columns[0] for field, columns in found.items() if columns}


def telling_columns(mapping: Mapping) -> set[str]:
    """The folded names of all the columns that can change a plan."""
    known = (name for _, form in (("", OWN), *_MARKS) for names in form.columns.values() for name in names)
    return set(map(fold, (*known, *mapping.fields.values(), *mapping.extra)))


def plan_for(names: Sequence[str], mapping: Mapping) -> Plan:
    spelt = {fold(name): name for name in reversed(names)}
    mainland = not _ONLY_MAINLAND.isdisjoint(spelt) and not {"time", "pointid"} <= spelt.keys()
    marks = [(spelt[key], form) for key, form in _MARKS if mainland and key in spelt]
    marks = [mark for mark in marks if mark[1].kind == mapping.kind] or marks
    layouts = {form: _layout(form, names, mapping) for form in {form for _, form in marks} or {OWN}}
    default = layouts[marks[0][1] if marks else OWN]
    return Plan(tuple((name, layouts[form]) for name, form in marks) if len(layouts) > 1 else (), default)


def _layout(form: Format, names: Sequence[str], mapping: Mapping) -> Layout:
    # A mainland record may use our names too, but its vehicleClass is the national one: not a toll class.
    ours = {field: (field,) for field in READ_FIELDS if field not in ("vehicle_class", "kind", "extra")}
    wanted = {field: form.columns.get(field, ()) + ours.get(field, ()) for field in READ_FIELDS}
    for field, column in mapping.fields.items():
        if field in wanted:
            wanted[field] = (column, *wanted[field]) if column else ()
    if mapping.kind:
        del wanted["kind"]
    return Layout(form, find_columns(wanted | {KEPT + column: (column,) for column in mapping.extra}, names))
