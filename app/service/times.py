"""Times as users give and get them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from app.errors import BadInput
from app.feed.times import parse_time
from app.feed.values import BadValue

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_micros(text: str, zone: ZoneInfo, clock: str = "00:00:00") -> int:
    """Any spelling that a read's time may have, or a date alone at `clock`. With no offset it is in the zone."""
    try:
        micros = parse_time(f"{text} {clock}" if len(text) == len("2022-02-26") and "-" in text else text, zone, None)
    except BadValue:
        micros = None
    if micros is None:
        raise BadInput(f"{text!r} is not a time; write it like 2022-02-26T08:30")
    return micros


def period(since: str | None, until: str | None, zone: ZoneInfo) -> tuple[int | None, int | None]:
    """Both ends are included, so a date alone ends at its last moment."""
    first = to_micros(since, zone) if since else None
    last = to_micros(until, zone, "23:59:59.999999") if until else None
    if first is not None and last is not None and last < first:
        raise BadInput(f"the period ends at {until}, before it begins at {since}")
    return first, last


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def iso(time: int | datetime | None, zone: ZoneInfo) -> str | None:
    """Microseconds are written as they are; the clock's times to the second."""
    if time is None:
        return None
    exact = time.replace(microsecond=0) if isinstance(time, datetime) else to_datetime(time)
    return exact.astimezone(zone).isoformat()
