"""A prediction as users get it, from the command and the API alike. Lists are likeliest first."""

from dataclasses import dataclass
from typing import Literal, NotRequired

from typing_extensions import TypedDict

ModelName = Literal["single", "paper", "best"]
DEFAULT_TOP, MAX_TOP, MAX_STEPS = 5, 100, 20


@dataclass(frozen=True, slots=True)
class Options:
    model: ModelName = "best"
    top: int | None = None
    min_probability: float = 0.0
    steps: int = 1

    @property
    def most(self) -> int:
        """A threshold alone asks for everything above it."""
        return self.top or (MAX_TOP if self.min_probability else DEFAULT_TOP)


class Arrival(TypedDict, total=False):
    """The likeliest time, and the interval that four arrivals in five fall within."""

    eta: str
    eta_low: str
    eta_high: str


class Step(Arrival):
    """A gantry that the vehicle may pass. A null gantry means that it leaves first."""

    gantry: str | None
    probability: float
    name: NotRequired[str]


class Ahead(TypedDict):
    """Where the vehicle is this many gantries on."""

    step: int
    gantries: list[Step]


class Exit(Arrival):
    """Where the trip may end. The station is named only where most trips that end there use one.

    The times are those at the station if it is named, and else at the last gantry.
    """

    last_gantry: str | None
    station: str | None
    probability: float
    last_gantry_name: NotRequired[str]
    station_name: NotRequired[str]


class Route(TypedDict):
    """All the gantries still to be passed."""

    gantries: list[str]
    probability: float


class Problem(TypedDict):
    """`code` is stable; `message` is for people."""

    code: str
    message: str


_Class = TypedDict("_Class", {"class": str | None}, total=False)


class Prediction(_Class):
    """`class` is the behaviour class for `paper`, and the toll class for `best`.

    Among many, a trip that cannot be predicted has empty lists and an `error`.
    """

    trip_id: str | None
    vehicle_id: str | None
    next: list[Step]
    exits: list[Exit]
    routes: list[Route]
    ahead: NotRequired[list[Ahead]]
    last_gantry: NotRequired[str | None]
    last_seen: NotRequired[str]
    as_of: NotRequired[str]
    probability_on_road: NotRequired[float]
    basis: NotRequired[str]
    model: NotRequired[str]
    model_version: NotRequired[int]
    class_probabilities: NotRequired[list[float]]
    band: NotRequired[str | None]
    error: NotRequired[Problem]
