"""Plates, tags and pass ids, spelled as on the mainland."""

from datetime import timedelta, timezone
from math import prod

import numpy as np
import polars as pl

from app.simulation.arrays import Bools, Ints

BEIJING = timezone(timedelta(hours=8))

_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"
_SYMBOLS = "0123456789" + _LETTERS
_NEIGHBOURS = "苏浙豫鄂赣鲁"
_PLACES = (_LETTERS, _SYMBOLS, _SYMBOLS, _SYMBOLS, _SYMBOLS[:10], _SYMBOLS[:10])
PLATES = prod(len(place) for place in _PLACES)
_SHUFFLE = 48_271_013  # shares no factor with PLATES, so different serials get different plates


def plates(serial: Ints, vehicle_class: Ints, visitor: Bools) -> pl.Series:
    """A plate for each driver: blue (`_0`) for light vehicles, otherwise yellow (`_1`)."""
    number = serial % PLATES * _SHUFFLE % PLATES
    characters = [np.where(visitor, _code_points(_NEIGHBOURS)[serial % len(_NEIGHBOURS)], ord("皖"))]
    for place in _PLACES:
        number, symbol = np.divmod(number, len(place))
        characters.append(_code_points(place)[symbol])
    characters += [np.full(len(serial), ord("_")), np.where(np.isin(vehicle_class, (1, 11)), ord("0"), ord("1"))]
    return pl.Series(np.stack(characters, axis=1).astype(np.uint32).view("U9").ravel(), dtype=pl.String)


def _code_points(text: str) -> Ints:
    return np.array([ord(character) for character in text])


def beijing_text(time: pl.Expr, spelling: str) -> pl.Expr:
    """Spell UTC times in Beijing time."""
    return (time.dt.replace_time_zone(None) + BEIJING.utcoffset(None)).dt.to_string(spelling)


def tag_id(serial: pl.Expr, obu: pl.Expr) -> pl.Expr:
    """Sixteen digits for an OBU or a CPC card."""
    return (serial + pl.when(obu).then(3401 * 10**12).otherwise(3402 * 10**12)).cast(pl.String)


def pass_id(serial: pl.Expr, obu: pl.Expr, entry_terminal: pl.Expr, entry_time: pl.Expr) -> pl.Expr:
    """Thirty-six digits: the medium (2), the tag (16), the entry terminal (4) and the entry time (14)."""
    return pl.concat_str(
        pl.when(obu).then(pl.lit("01")).otherwise(pl.lit("02")),
        tag_id(serial, obu),
        entry_terminal.cast(pl.String).str.zfill(4),
        beijing_text(entry_time, "%Y%m%d%H%M%S"),
    )


def entry_terminal_of(trip_id: pl.Expr) -> pl.Expr:
    return trip_id.str.slice(18, 4).cast(pl.Int64)


def entry_time_of(trip_id: pl.Expr) -> pl.Expr:
    """The entry time inside a pass id, as in `2021-01-21T23:19:02`."""
    parts = [trip_id.str.slice(22, 4), *(trip_id.str.slice(offset, 2) for offset in range(26, 36, 2))]
    return pl.format("{}-{}-{}T{}:{}:{}", *parts)
