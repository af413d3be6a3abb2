"""Times as users give and get them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from app.errors import BadInput
from app.feed.times import parse_time
from app.feed.values import BadValue

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_micros(text: str, zone: ZoneInfo) -> int:
    """Any spelling that a read's time may have, or a date alone. Without an offset it is in the zone."""
    try:
        micros = parse_time(f"{text} 00:00:00" if len(text) == len("2022-02-26") and "-" in text else text, zone, None)
    except BadValue:
        micros = None
    if micros is None:
        raise BadInput(f"{text!r} is not a time; write it like 2022-02-26T08:30")
    return micros


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def iso(time: int | datetime | None, zone: ZoneInfo) -> str | None:
    """Microseconds are written as they are; the clock's times to the second."""
    if time is None:
        return None
    exact = time.replace(microsecond=0) if isinstance(time, datetime) else to_datetime(time)
    return exact.astimezone(zone).isoformat()
