"""What rules find, and the alert that it becomes. Times are microseconds since 1970."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from xxhash import xxh3_64_hexdigest

from app.alerts.tuning import Kind, VehicleKind

Subject = Literal["vehicle", "gantry", "operations"]
State = Literal["active", "withdrawn", "cleared"]
Handling = Literal["acknowledged", "confirmed", "dismissed"]
Source = Literal["live", "scan"]
Change = Literal["raised", "updated", "withdrawn", "cleared", "handled"]
HANDLINGS: dict[str, Handling] = {"acknowledge": "acknowledged", "confirm": "confirmed", "dismiss": "dismissed"}
FROM_ENTRY = "from an entry"


@dataclass(frozen=True, slots=True)
class Finding:
    trip: int  # a row of the scene
    kind: VehicleKind
    severity: int
    time: int  # of the read that decided it
    point_id: str | None
    score: float  # 1 at the rule's threshold
    reason: str
    facts: dict[str, Any] = field(default_factory=dict)
    place: tuple[str, ...] | None = None  # a point or class, and any circumstances, in which this may be usual
    near: tuple[int, ...] = ()  # nodes where a closure would explain it
    due: int = 0  # until then, reads that are on their way may explain it
    uncharged_m: float = 0.0
    span: tuple[int, int] | None = None  # when a closure would explain it, if not just at `time`

    @property
    def settings(self) -> list[str]:
        """Where it may be usual. Entries are many and quiet, so they are also taken all together."""
        if not self.place:
            return []
        places = [self.place, (FROM_ENTRY,)] if FROM_ENTRY in self.place else [self.place]
        return ["\t".join((self.kind, *place)) for place in places]


class Alert(msgspec.Struct, kw_only=True):
    id: str
    subject: Subject
    kind: Kind
    severity: int
    time: int
    since: int  # when the trip or the fault began
    reason: str
    score: float = 1.0
    state: State = "active"
    source: Source = "live"
    stale: bool = False
    ended: int | None = None
    owner: str | None = None
    trip_id: str | None = None
    vehicle_id: str | None = None
    point_id: str | None = None
    uncharged_m: float = 0.0
    evidence: dict[str, Any] = {}
    meet: list[Any] = []
    handling: Handling | None = None
    notes: list[dict[str, Any]] = []


Changes = list[tuple[Change | None, Alert]]  # one without a change is written, but is no news


def alert_id(subject: Subject, *identity: object) -> str:
    """The same for the same incident, in any database. It starts with a letter, so that spreadsheets leave it be."""
    return subject[0].upper() + xxh3_64_hexdigest("\t".join(map(str, identity)).encode())


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (45, 400, 9000)]
    ['45 s', '7 min', '2.5 h']
    """
    return (
        f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
        if seconds < 7200
        else f"{seconds / 3600:.1f} h"
    )
