"""The spellings of a time."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from app.feed.mapping import DateOrder
from app.feed.values import BadValue, clean

SET_DATE_ORDER = "pass --date-order day-first or month-first, or set `date_order` in the feed's settings"
YEAR_LAST = r"^\s*(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXCEL_EPOCH = datetime(1899, 12, 30)
_MICROSECOND = timedelta(microseconds=1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMBER = re.compile(r"(\d{1,19})(?:[.,](\d+))?")
_ISO = re.compile(r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?", re.ASCII)
_DATES = (
    re.compile(r"(?P<year>\d{4})[-/.年](?P<month>\d{1,2})[-/.月](?P<day>\d{1,2})日?"),
    re.compile(r"(?P<first>\d{1,2})[-/.](?P<second>\d{1,2})[-/.](?P<year>\d{4})"),
    re.compile(r"(?P<day>\d{1,2})[- ](?P<name>[a-z]{3})[a-z]*[- ](?P<year>\d{4})"),
    re.compile(r"(?P<name>[a-z]{3})[a-z]* (?P<day>\d{1,2}),? (?P<year>\d{4})"),
    re.compile(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"),
)
_CLOCK = re.compile(
    r",?[t ]?(?P<half>上午|下午)? ?"
    r"(?P<hour>\d{1,2})(?:[:时時](?P<minute>\d{1,2})(?:[:分](?P<second>\d{1,2}))?[分秒]?|(?P<packed>\d{4}))"
    r"(?:[.,:](?P<fraction>\d+))? ?(?P<half_after>am|pm)? ?(?:(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)"
)


class AmbiguousDate(BadValue):
    """Day and month could be either way round."""


def common_times(column: pl.Expr, dtype: pl.DataType, zone: ZoneInfo) -> pl.Expr:
    """The commonest spellings in bulk, as microseconds. What this leaves null is for `parse_time`."""
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return _within(column.dt.epoch("us"), 1_000_000)
    if isinstance(dtype, pl.Datetime):
        return _local(column, zone)
    text = column.str.replace("T", " ", literal=True)
    iso = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    return pl.coalesce(_local(iso, zone), _within(column.cast(pl.Int64, strict=False), 1000) * 1000)


def _local(naive: pl.Expr, zone: ZoneInfo) -> pl.Expr:
    naive = pl.when(naive.is_between(datetime(2000, 1, 1), datetime(2100, 1, 1), closed="left")).then(naive)
    return naive.dt.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null").dt.epoch("us")


def _within(since_1970: pl.Expr, per_second: int) -> pl.Expr:
    """Null outside 2001 to 2096, where the count might be in another unit."""
    return pl.when(since_1970.is_between(1_000_000_000 * per_second, 4_000_000_000 * per_second)).then(since_1970)


def parse_time(text: str, zone: ZoneInfo, order: DateOrder | None) -> int | None:
    """Microseconds since 1970. In an hour that the clocks skip or repeat, the offset is the one before the change.

    >>> beijing = ZoneInfo("Asia/Shanghai")
    >>> {parse_time(text, beijing, None) for text in ("23/2/2022 08:00", "2022-02-23T00:00:00Z", "1645574400")}
    {1645574400000000}
    """
    try:
        if _ISO.fullmatch(text):
            moment = datetime.fromisoformat(text)
        elif value := clean(unicodedata.normalize("NFKC", text)):
            moment = _from_number(value) or _from_words(value.lower(), order)
        else:
            return None
    except BadValue:
        raise
    except (ValueError, OverflowError):
        raise BadValue("is not a time; write it like 2024-01-31 08:00:00") from None
    if not 2000 <= moment.year <= 2099:
        raise BadValue("is outside the years 2000 to 2099")
    return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND


def _from_number(text: str) -> datetime | None:
    """The number of digits tells an Excel serial, yyyymmddhhmmss and seconds to nanoseconds since 1970 apart."""
    number = _NUMBER.fullmatch(text)
    if not number:
        return None
    whole, fraction = number[1], number[2] or ""
    if len(whole) <= 5 and fraction:
        seconds = float(f"{whole}.{fraction}") * 86_400
        # A serial written with few decimals cannot hold milliseconds.
        return _EXCEL_EPOCH + timedelta(milliseconds=round(seconds * 1000, 0 if len(fraction) > 8 else -3))
    if len(whole) == 5:
        return _EXCEL_EPOCH + timedelta(days=int(whole))
    if len(whole) in (14, 17) and whole.startswith("20"):
        return datetime.fromisoformat(f"{whole[:8]}T{whole[8:14]}.{whole[14:]}{fraction}0")
    if len(whole) == 12 and whole.startswith("20"):
        return datetime.fromisoformat(f"{whole[:8]}T{whole[8:]}")
    if len(whole) == 8:
        return None
    decimals = 6 if len(whole) <= 10 else 3 if len(whole) <= 13 else 0 if len(whole) <= 16 else -3
    return _EPOCH + int((whole + fraction + "000000")[: len(whole) + decimals]) * _MICROSECOND


def _from_words(text: str, order: DateOrder | None) -> datetime:
    date = next(filter(None, (pattern.match(text) for pattern in _DATES)), None)
    if date and date.end() == len(text):
        raise BadValue("has no time of day")
    clock = _CLOCK.fullmatch(text, date.end()) if date else None
    if not date or not clock:
        raise ValueError(text)
    parts = date.groupdict()
    if "first" in parts:
        day, month = _day_and_month(int(parts["first"]), int(parts["second"]), order)
    else:
        day, month = int(parts["day"]), _MONTHS.index(parts["name"]) + 1 if "name" in parts else int(parts["month"])
    hour = int(clock["hour"])
    if half := clock["half"] or clock["half_after"]:
        hour = hour % 12 + (12 if half in ("pm", "下午") else 0)
    rest = clock["packed"] or f"{int(clock['minute']):02}{int(clock['second'] or 0):02}"
    offset = clock["offset"] or ("Z" if clock["utc"] else "")
    return datetime.fromisoformat(f"{parts['year']}{month:02}{day:02}T{hour:02}{rest}.{clock['fraction'] or 0}{offset}")


def _day_and_month(first: int, second: int, order: DateOrder | None) -> tuple[int, int]:
    if order is None and first != second and max(first, second) <= 12:
        raise AmbiguousDate(f"could be day-first or month-first; {SET_DATE_ORDER}")
    day, month = (second, first) if order == "month-first" or (order is None and second > 12) else (first, second)
    if order and month > 12 >= day:
        raise BadValue(f"is not {order}, which is the date order of this source")
    return day, month
