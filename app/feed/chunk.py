"""Records whose fields have been picked out but not yet checked: what every source hands to the rules."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from app.feed.formats import Format
from app.feed.read import Reject


@dataclass(frozen=True)
class Chunk:
    """Each record is in `faults`, or has rows in one of the `parts`. One bad row rejects the whole record."""

    # The columns are "row" (the record's index), "place" and the fields as text. A time may be typed.
    parts: list[tuple[Format, pl.DataFrame]]
    faults: dict[int, str]  # index -> why the record could not even be taken apart
    rejects: Callable[[dict[int, str]], list[Reject]]  # index -> reason, in order, gives those records as rejects
