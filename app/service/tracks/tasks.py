"""What can be asked, and what is answered. A task is plain data, so that it can wait in the queue."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from app.feed.limits import MAX_FIELD_CHARS
from app.feed.mapping import DateOrder, Mapping
from app.service.audit.subjects import Subject
from app.service.corridors.options import JourneyOptions, TrackOptions
from app.service.corridors.views import FamilyView, RunLine
from app.service.linking.company import LinkOptions
from app.service.matching.views import Match
from app.service.tracks.catalog import MapName
from app.tracks.datum import Datum

MatchFormat = Literal["json", "geojson"]
Format = Literal["json", "geojson", "csv", "runs", "runs-csv"]
Text = Annotated[str, Field(max_length=MAX_FIELD_CHARS, pattern=r"^[^\x00]*$")]
_REGION = (
    "GeoJSON, or a box as `west,south,east,north`. Or give it in the JSON body, beside `tracks` or a Base64 `file`."
)


def _known(encoding: str) -> str:
    try:
        Mapping(encoding=encoding)
    except ValueError:
        raise ValueError("there is no such encoding; try utf-8, gbk or big5") from None
    return encoding


class Upload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    filename: str | None = Field(None, max_length=1000, description="Names a track that has no id, and errors.")
    datum: Datum = Field("wgs84", description="Of what is sent. Results are in WGS-84.")
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2024.")
    encoding: Annotated[Text, AfterValidator(_known)] | None = Field(None, description="Where it is not recognised.")
    sheet: Text | None = Field(None, description="Of a workbook.")

    def mapping(self) -> Mapping:
        return Mapping(date_order=self.date_order, encoding=self.encoding, sheet=self.sheet)


class MatchTask(Upload):
    map: MapName
    gantries: bool = Field(False, description="List the gantries of the stored network that were passed.")
    charges: bool = Field(False, description="List those too that the vehicle's stored trips lack.")
    vehicle: Text | None = Field(None, description="Whose trips; else the track's `vehicle_id`, else its id.")
    lines: bool = Field(False, description="Give each route's `lines` in JSON, and up to 2,000 GPS `positions`.")
    reward: Literal["best", "paper"] = "best"
    solver: Literal["dp", "q-learning"] = "dp"


class TrackCorridorsTask(Upload, TrackOptions):
    origin: str | None = Field(None, description=_REGION, examples=["117.1,31.7,117.3,31.9"])
    destination: str | None = Field(None, description=_REGION, examples=["118.3,31.2,118.5,31.4"])
    regions_datum: Datum | None = Field(None, description="Where it is not that of the tracks.")
    lines: bool = Field(False, description="Give the ways of up to 3,000 of the runs in JSON, to draw them.")


class TripCorridorsTask(JourneyOptions):
    origin: Text | dict[str, Any] = Field(description="A station's or gantry's id or name, or a GeoJSON region.")
    destination: Text | dict[str, Any]


class LinkTask(Upload, LinkOptions):
    pass


class RoadsTask(Upload):
    map: MapName
    replace: bool = False


class RoutesTask(Upload):
    map: MapName


Task = MatchTask | TrackCorridorsTask | TripCorridorsTask | RoadsTask | RoutesTask | LinkTask
KINDS: dict[str, type[Task]] = {
    "match": MatchTask,
    "track_corridors": TrackCorridorsTask,
    "trip_corridors": TripCorridorsTask,
    "roads": RoadsTask,
    "routes": RoutesTask,
    "link": LinkTask,
}


class Matches(TypedDict):
    matches: list[Match]
    warnings: list[str]


class Families(TypedDict):
    """Largest first."""

    families: list[FamilyView]
    lines: NotRequired[list[RunLine]]
    warnings: list[str]


class Run(TypedDict):
    """`corridor` is 0 for a run that is in no family."""

    track_id: NotRequired[str]
    trip_id: NotRequired[str]
    corridor: int
    vehicle_id: str | None
    vehicle_class: str | None
    start: str
    end: str
    minutes: float


class Runs(TypedDict):
    runs: list[Run]


@dataclass(frozen=True)
class Answer:
    files: dict[str, bytes]  # by format
    summary: dict[str, int]
    subjects: list[Subject] = field(default_factory=list)  # for the audit record
    mentions: set[str] = field(default_factory=set)  # the ids and warnings in it, for erasure


def kind_of(task: Task) -> str:
    return next(kind for kind, model in KINDS.items() if isinstance(task, model))


def names_vehicles(kind: str, format: str) -> bool:
    return kind in ("match", "link") or format.startswith("runs")
