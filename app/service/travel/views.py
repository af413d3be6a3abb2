"""What is asked about travel times and routes, and what is answered."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from app.service.fields import Name
from app.travel.board import Basis, Level
from app.travel.forecast.model import Method

MethodName = Literal["best", "paper"]


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vehicle_class: Name | None = Field(None, description="One of the answer's `classes`; else all together.")
    method: MethodName = Field("best", description="`paper` is ARIMA, K-means levels and Dijkstra (DPBAK).")


class TimesQuery(_Query):
    time: Name | None = Field(None, description="Past or future; else now.")
    minutes: list[Annotated[int, Field(ge=0, le=720)]] = Field([0, 15, 30, 60], min_length=1, max_length=48)
    point: Name | None = Field(None, description="Only the segments at this gantry, or the one from `A>B`.")


class RouteQuery(_Query):
    origin: Name = Field(description="The id or name of a gantry or station.")
    destination: Name
    departure: Name | None = Field(None, description="Past or future; else now.")
    closed: list[Name] = Field([], max_length=200, description="A segment as `A>B`, or a gantry or station.")
    planned_closures: bool = Field(True, description="Keep off the gantries of planned closures while they last.")
    alternatives: int = Field(2, ge=0, le=5, description="At most; the paper's method gives none.")
    remove: int = Field(2, ge=1, le=4, description="How many of the slowest levels the paper's method removes.")


class Answer(TypedDict):
    """`as_of` is the end of the data that the forecast rests on. `notes` say what to bear in mind, in words."""

    as_of: str
    method: MethodName
    forecaster: Method
    vehicle_class: str | None
    classes: list[str]
    notes: list[str]


class Segment(TypedDict):
    """`length_m` is null where it is unknown, or at odds with the time that vehicles take."""

    from_id: str
    to_id: str
    from_name: str | None
    to_name: str | None
    length_m: int | None
    free_seconds: float


class SegmentTimes(Segment):
    """Each list has a value for each of `minutes`: for a vehicle that enters the segment then."""

    seconds: list[float]
    speed_kmh: list[int] | None
    level: list[Level]
    basis: list[Basis]


class TravelTimes(Answer):
    time: str
    minutes: list[int]
    segments: list[SegmentTimes]


class Leg(Segment):
    """`wait_seconds` are spent before it, until a planned closure ends."""

    entered: str
    seconds: float
    wait_seconds: float
    speed_kmh: int | None
    level: Level
    basis: Basis


class Route(TypedDict):
    """`shared` is the part of its time that it spends on the first route's roads."""

    points: list[str]
    arrival: str
    seconds: float
    free_seconds: float
    length_m: int | None
    shared: float
    legs: list[Leg]


class Pruning(TypedDict):
    """`removed` is below `asked` where the destination was cut off. `planned_seconds` sums the costs at departure."""

    asked: int
    removed: int
    fell_back: bool
    planned_seconds: float


class Routes(Answer):
    """The fastest first."""

    departure: str
    routes: list[Route]
    pruning: Pruning | None


class Extent(TypedDict):
    since: str | None
    until: str | None
    values: int


class FitView(TypedDict):
    method: MethodName
    built: str | None
    since: str | None
    until: str | None
    series: int
    model_version: int | None
    as_of: str | None
    due: bool


class TravelStatus(TypedDict):
    """`now` is the end of the last whole five minutes of data. A fit is `due` after a rebuild or much new data."""

    now: str | None
    measured: Extent
    imported: Extent
    fits: list[FitView]
