"""Matched routes, from the actions that a solver chose."""

from typing import NamedTuple

import numpy as np

from app.ragged import Array, offsets, owners, ranges
from app.tracks.matching.candidates import Points
from app.tracks.matching.library import Library


class Routes(NamedTuple):
    """Unbroken stretches of road, laid end to end. A trip has several if the map has no way between two points."""

    first: Array  # by route
    edge: Array
    along: Array  # the metres of all edges before each, and last of them all
    point_first: Array  # by route
    points: Points  # those that were used
    point_along: Array
    sure: Array  # how likely the way to each point is to be right

    def seconds_at(self, along: Array, route: Array) -> Array:
        """When the vehicle was so far along, at an even speed between its points."""
        before = (self.point_along.searchsorted(along) - 1).clip(
            self.point_first[route], self.point_first[route + 1] - 1
        )
        after = np.minimum(before + 1, self.point_first[route + 1] - 1)
        way, seconds = self.point_along[after] - self.point_along[before], self.points.seconds
        share = ((along - self.point_along[before]) / way.clip(min=1e-9)).clip(0, 1)
        times: Array = seconds[before] + share * (seconds[after] - seconds[before])
        return times

    def ends(self) -> Array:
        """By route, the metres along its first edge at which it begins and along its last at which it ends."""
        begin = self.point_along[self.point_first[:-1]] - self.along[self.first[:-1]]
        return np.column_stack([begin, self.point_along[self.point_first[1:] - 1] - self.along[self.first[1:] - 1]])

    def as_library(self) -> Library:
        route = owners(self.first)
        entered, left = self.seconds_at(self.along[:-1], route), self.seconds_at(self.along[1:], route)
        return Library(self.first, self.edge, entered, left, self.ends())


class Steps(NamedTuple):
    """The action chosen for each point."""

    point: Array
    begins: Array  # whether it begins a route
    metres: Array  # along the point's edge
    sure: Array
    entered: Array  # how many of `edge` it has
    edge: Array

    def take(self, which: Array) -> "Steps":
        edge = self.edge[ranges(offsets(self.entered)[:-1][which], self.entered[which])]
        return Steps._make([*(column[which] for column in self[:-1]), edge])

    def joined(self, other: "Steps") -> "Steps":
        both = Steps._make(map(np.concatenate, zip(self, other, strict=True)))
        return both.take(both.point.argsort())

    def routes(self, length: Array, points: Points) -> Routes:
        entered, along = offsets(self.entered), np.append(0, length[self.edge].cumsum())
        first = np.append(np.flatnonzero(self.begins), len(self.point))
        point_along = np.maximum.accumulate(along[entered[1:] - 1] + self.metres)
        return Routes(entered[first], self.edge, along, first, points.take(self.point), point_along, self.sure)
