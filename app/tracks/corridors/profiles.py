"""What the runs of a family have in common, and how well other runs and families fit that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from app.ragged import Array
from app.tracks.corridors.patterns import Patterns, distinct

USUAL = 0.4  # a cell is on a family's route if this share of its runs may have been there
STRAY = 0.02  # how likely a sighting off the route is, beside one on it
_SCORES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Profiles:
    """A row for each family, and a column for each cell of the vocabulary."""

    vocabulary: Array
    cover: csr_array  # the share of the family's runs whose band holds the cell
    seen: csr_array  # the share of the sightings on its route that fell in the cell

    @classmethod
    def of(cls, vocabulary: Array, bands: csr_array, sightings: csr_array, labels: Array) -> "Profiles":
        """Of the runs with each label from 0."""
        weights = (1 / np.bincount(labels)[labels]).astype(np.float32)
        members = csr_array((weights, (labels, np.arange(len(labels)))))
        cover = members @ bands
        seen = (members @ sightings) * (cover >= USUAL)
        return cls(vocabulary, cover, csr_array(seen * (1 / np.maximum(seen.sum(axis=1), 1e-9))[:, None]))

    def __len__(self) -> int:
        return int(self.cover.shape[0])

    @cached_property
    def _route(self) -> csr_array:
        return csr_array((self.cover >= USUAL).astype(np.float32).T)

    def rows(self, chosen: Array) -> "Profiles":
        return Profiles(self.vocabulary, self.cover[chosen], self.seen[chosen])

    def __add__(self, other: "Profiles") -> "Profiles":
        vocabulary = distinct(self.vocabulary, other.vocabulary)

        def stacked(mine: csr_array, others: csr_array) -> csr_array:
            parts = ((mine, self.vocabulary), (others, other.vocabulary))
            return vstack(
                [Patterns(m.indptr, codes[m.indices]).matrix(vocabulary, m.data) for m, codes in parts], "csr"
            )

        return Profiles(vocabulary, stacked(self.cover, other.cover), stacked(self.seen, other.seen))

    def within(self) -> Array:
        """[a, b]: the share of family a's route that is on b's."""
        shares: Array = (self.seen @ self._route).toarray()
        return shares

    def likeliest(self, sightings: Patterns, sizes: Array) -> tuple[Array, Array]:
        """For each run the family that explains its sightings best, and the share of them on that family's route."""
        gains = csr_array(self.cover.T, copy=True)
        gains.data = np.log1p(gains.data / STRAY)
        spread = np.log(np.maximum(self.cover.sum(axis=1), 1))
        labels, fits = np.zeros(len(sightings), np.int64), np.zeros(len(sightings))
        step = min(_SCORES_AT_ONCE // len(self), 10_000)
        for first in range(0, len(sightings), step):
            rows = np.arange(first, min(first + step, len(sightings)))
            some = sightings.take(rows)
            matrix = some.matrix(self.vocabulary)
            on_route = (matrix @ self._route).toarray() / some.sizes[:, None]
            scores = (matrix @ gains).toarray() - some.sizes[:, None] * spread + np.log(np.maximum(sizes, 1))
            labels[rows] = np.where(on_route >= on_route.max(axis=1, keepdims=True) / 2, scores, -np.inf).argmax(axis=1)
            fits[rows] = on_route[rows - first, labels[rows]]
        return labels, fits
