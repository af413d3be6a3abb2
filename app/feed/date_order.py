"""Settles whether a file writes the day or the month first, from its own dates."""

from collections.abc import Iterable

import polars as pl

from app.errors import BadInput
from app.feed.chunk import Chunk
from app.feed.mapping import DateOrder
from app.feed.read import Reject
from app.feed.times import YEAR_LAST


def settle_date_order(chunks: Iterable[Chunk], doubt: Reject) -> DateOrder | None:
    """The order that the file's unambiguous dates show. `doubt` is the first record that needs it.

    With no such dates, or as many each way, a file that is mostly written year-last is refused. In any other file the
    doubtful dates are strays, which are left to be rejected one by one.
    """
    times = year_last = day_first = month_first = 0
    for chunk in chunks:
        for _, frame in chunk.parts:
            dates = frame["time"].cast(pl.String).str.extract_groups(YEAR_LAST).struct.unnest().drop_nulls()
            first, second = (dates[group].cast(pl.Int32, strict=False) for group in ("1", "2"))
            times += frame.height
            year_last += dates.height
            day_first += int((first.is_between(13, 31) & (second <= 12)).sum())
            month_first += int((second.is_between(13, 31) & (first <= 12)).sum())
    # A few rows the other way round are mistakes; more mean that sources were mixed.
    if day_first > 10 * month_first:
        return "day-first"
    if month_first > 10 * day_first:
        return "month-first"
    if 2 * year_last > times:
        raise BadInput(f"{doubt.origin}: {doubt.reason}")
    return None
