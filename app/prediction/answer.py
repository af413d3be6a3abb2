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


class Step(TypedDict):
    """A gantry that the vehicle may pass. A null gantry means that it leaves first."""

    gantry: str | None
    probability: float
    name: NotRequired[str]
    eta: NotRequired[str]
    eta_low: NotRequired[str]
    eta_high: NotRequired[str]


class Ahead(TypedDict):
    """Where the vehicle is this many gantries on."""

    step: int
    gantries: list[Step]


class Exit(TypedDict):
    """Where the trip may end. The station is named only where most trips that end there use one."""

    last_gantry: str | None
    station: str | None
    probability: float
    eta: str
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


class Prediction(TypedDict):
    """Among many, a trip that cannot be predicted has empty lists and an `error`."""

    trip_id: str | None
    vehicle_id: str | None
    next: list[Step]
    exits: list[Exit]
    routes: list[Route]
    ahead: NotRequired[list[Ahead]]
    last_gantry: NotRequired[str | None]
    last_seen: NotRequired[str]
    model: NotRequired[str]
    model_version: NotRequired[int]
    behaviour_class: NotRequired[str | None]
    class_probabilities: NotRequired[list[float]]
    band: NotRequired[str | None]
    error: NotRequired[Problem]
