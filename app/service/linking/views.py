"""Links as users get them."""

from typing import NotRequired

from typing_extensions import TypedDict

CLOCK_SECONDS, MOST_CLOCK_SECONDS = 60, 600
TOP, MOST_TOP = 5, 100


class Score(TypedDict):
    """`offset_s` is by how much the clock of `b` is ahead. It is null for tracks that share no time."""

    a: str
    b: str
    probability: float
    offset_s: float | None


class Candidate(TypedDict):
    """A track or a trip. It was `offset_s` later, from `begin` to `end`. Of a trip's reads, `shared` ones fit in place
    and time, and `missed` ones do not.
    """

    track_id: NotRequired[str]
    trip_id: NotRequired[str]
    vehicle_id: str | None
    vehicle_class: str | None
    tag_id: NotRequired[str | None]
    probability: float
    offset_s: float
    begin: str | None
    end: str | None
    shared: NotRequired[int]
    missed: NotRequired[int]
    assigned: NotRequired[bool]


class Links(TypedDict):
    """`match` is the likeliest candidate that is `assigned`, or null for no match. Nothing is assigned to two at one
    time, so a long log may be assigned several, one after another.
    """

    track_id: str
    match: str | None
    candidates: list[Candidate]


class Found(TypedDict):
    links: list[Links]
    warnings: list[str]


class Company(TypedDict):
    """Likeliest first. `passages` counts the reads or sightings that were searched with."""

    passages: int
    trips: list[Candidate]
