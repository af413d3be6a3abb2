"""Alerts as CSV for Excel."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from app.service.alerts.views import AlertView

OWN = ("id", "time", "kind", "severity", "state", "score", "uncharged_km", "stale", "source", "handling")
USERS_TEXT = ("trip_id", "vehicle_id", "point_id", "reason", "by", "note")
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def csv_parts(alerts: Iterable[AlertView]) -> Iterator[bytes]:
    """UTF-8 behind a byte-order mark, without which Chinese Excel reads it as GBK."""
    yield _lines([[*OWN, *USERS_TEXT]]).encode("utf-8-sig")
    rows = map(_row, alerts)
    while some := list(islice(rows, 500)):
        yield _lines(some).encode()


def as_text(value: str | None) -> str:
    r"""An apostrophe keeps a cell from being a formula, and a closing tab from being a number or a date.

    >>> [as_text(value) for value in ("=1+1", "0113012", "3E0101", "皖A12345")]
    ["'=1+1", '0113012\t', '3E0101\t', '皖A12345']
    """
    if not value:
        return ""
    if value[0].isspace() or value.startswith(_FORMULA_STARTS):
        return "'" + value
    return value + "\t" if value[0].isdigit() or value[0] in ".(" else value


def _row(alert: AlertView) -> list[Any]:
    notes = alert["notes"]
    fields: dict[str, Any] = {**alert, "note": "\n".join(one["note"] for one in notes if one["note"])}
    fields["by"] = notes[-1]["by"] if notes else None
    return [*(fields[name] for name in OWN), *(as_text(fields.get(name)) for name in USERS_TEXT)]


def _lines(rows: list[list[Any]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
