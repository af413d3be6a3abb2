"""Binary patterns, each kept as the codes of its set bits: cells of a grid, or gantries."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from app.ragged import Array, offsets, ranges, spread


@dataclass(frozen=True)
class Patterns:
    starts: Array  # pattern i is codes[starts[i] : starts[i + 1]]
    codes: Array  # distinct within a pattern

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    def take(self, rows: Array) -> "Patterns":
        first, end = self.starts[rows], self.starts[rows + 1]
        return Patterns(offsets(end - first), self.codes[ranges(first, end - first)])

    def matrix(self, vocabulary: Array, values: Array | None = None) -> csr_array:
        """A row for each pattern and a column for each of these sorted codes. Other codes are left out."""
        columns = vocabulary.searchsorted(self.codes)
        known = np.append(vocabulary, -1)[columns] == self.codes
        data = np.ones(known.sum(), np.float32) if values is None else values[known]
        return csr_array(
            (data, columns[known], np.append(0, known.cumsum())[self.starts]), (len(self), len(vocabulary))
        )


def spans(first: Array, end: Array) -> tuple[Array, Array]:
    """Every number of the ranges, and the range that each is of."""
    return spread(first, end - first)


def distinct(*codes: Array) -> Array:
    ordered = np.sort(np.concatenate(codes))
    return ordered[np.diff(ordered, prepend=-1) > 0]
