"""Candidate points: where each GPS point projects onto the edges near it."""

from typing import NamedTuple

import numpy as np

from app.ragged import Array, offsets, owners, ranges, runs
from app.tracks.compiled import compiled
from app.tracks.matching.graph import BAND_WIDTH, PIECE_M, Graph, Pieces, Turns
from app.tracks.matching.tuning import Tuning

AT_NODE_M = 0.01
FAR_M = 2e7
JITTER_M, CRAWL = 100.0, 3.0  # a point may be this far behind the last, if it got there at fewer metres a second
WAITED_S = 55  # after so long even the same place is news: the vehicle may have been round the block


class Points(NamedTuple):
    """In the order of track and time."""

    track: Array
    x: Array
    y: Array
    seconds: Array

    @staticmethod
    def of(track: Array, x: Array, y: Array, seconds: Array) -> "Points":
        """The far side of the Earth has no place on the plane, so it is given one that is off every map."""
        x, y = (np.nan_to_num(axis, nan=FAR_M).clip(-FAR_M, FAR_M) for axis in (x, y))
        return Points(track.astype(np.int64), x, y, seconds.astype(np.float64))

    def take(self, which: Array | slice) -> "Points":
        return Points(*(column[which] for column in self))


class Candidates(NamedTuple):
    """The states of the decision process, each point's nearest first."""

    first: Array  # by point
    edge: Array
    share: Array  # of the edge that lies behind it
    offset: Array  # metres from the GPS point
    fit: Array  # the log of that offset's likelihood

    def of_points(self, keep: Array) -> "Candidates":
        counts = np.diff(self.first)
        return Candidates(offsets(counts[keep]), *(column[keep.repeat(counts)] for column in self[1:]))


def find_candidates(graph: Graph, points: Points, tuning: Tuning) -> tuple[Array, Array, Candidates]:
    """The points that are used, those that are off the map, and the candidates of the former."""
    moved = np.flatnonzero(_moved(points, tuning.apart_m))
    counts, edge, share, offset = _project(
        graph.pieces, graph.turns, graph.length, graph.start, points.take(moved), tuning
    )
    used, off_map, first = moved[counts > 0], moved[counts == 0], offsets(counts[counts > 0])
    excess = _excess(points.track[used], offset[first[:-1]], tuning)
    counts = np.minimum(np.diff(first), tuning.few + (tuning.more * excess).astype(np.int64))
    kept, noise = ranges(first[:-1], counts), (tuning.noise_m + tuning.noise_growth * excess).repeat(counts)
    fit = -(tuning.tails + 1) / 2 * np.log1p((offset[kept] / noise) ** 2 / tuning.tails)
    return used, off_map, Candidates(offsets(counts), edge[kept], share[kept], offset[kept], fit)


def _excess(track: Array, nearest: Array, tuning: Tuning) -> Array:
    """By point, the metres by which its track keeps farther from the roads than a good one. Few points prove little."""
    group = owners(runs(track))
    beyond = np.bincount(group, nearest.clip(max=tuning.margin_m) - tuning.usual_m)
    excess: Array = (beyond / (np.bincount(group) + 3)).clip(min=0)[group]
    return excess


@compiled
def _moved(points: Points, apart: float) -> Array:
    """A track's last point is always kept, in place of one just before it."""
    track, x, y, seconds = points
    keep, first, kept = np.empty(len(x), np.bool_), 0, 0
    for at in range(len(x)):
        if at == 0 or track[at] != track[at - 1]:
            first = at
        keep[at] = at == first or (x[at] - x[kept]) ** 2 + (y[at] - y[kept]) ** 2 >= apart**2
        keep[at] |= seconds[at] - seconds[kept] >= WAITED_S
        if not keep[at] and (at + 1 == len(x) or track[at + 1] != track[at]):
            keep[kept], keep[at] = kept == first, True
        if keep[at]:
            kept = at
    return keep


@compiled
def _project(
    pieces: Pieces, turns: Turns, length: Array, start: Array, points: Points, tuning: Tuning
) -> tuple[Array, Array, Array, Array]:
    key, shape, piece_edge = pieces
    track, xs, ys, seconds = points
    size, most = len(xs), tuning.candidates
    counts, edges = np.empty(size, np.int64), np.empty(size * most, np.int32)
    shares, distances = np.empty(size * most), np.empty(size * most)
    seen, near = np.empty(len(length), np.int64), np.empty(len(length), np.int64)
    squared, along, held = np.empty(len(length)), np.empty(len(length)), np.empty(len(length), np.int64)
    seen[:] = held[:] = -1
    total = 0
    for at in range(size):
        x, y, radius, found, limit = xs[at], ys[at], tuning.margin_m + 15, 0, 0.0
        while True:
            nearest, wide = np.inf, radius + PIECE_M / 2
            for band in range(int((y - wide) // PIECE_M), int((y + wide) // PIECE_M) + 1):
                piece, high = 0, len(key)
                while piece < high:
                    middle = (piece + high) >> 1
                    piece, high = (middle + 1, high) if key[middle] < band * BAND_WIDTH + x - wide else (piece, middle)
                while piece < len(key) and key[piece] <= band * BAND_WIDTH + x + wide:
                    east, north, edge = x - shape[piece, 0], y - shape[piece, 1], piece_edge[piece]
                    ahead = min(max(east * shape[piece, 2] + north * shape[piece, 3], 0.0), shape[piece, 4])
                    square = (east - ahead * shape[piece, 2]) ** 2 + (north - ahead * shape[piece, 3]) ** 2
                    if square <= radius * radius:
                        if seen[edge] != at:
                            seen[edge], near[found], squared[edge] = at, edge, np.inf
                            found += 1
                        if square < squared[edge]:
                            squared[edge], along[edge] = square, shape[piece, 5] + ahead
                        nearest = min(nearest, square)
                    piece += 1
            limit = min(np.sqrt(nearest) + tuning.margin_m, tuning.reach_m)
            if limit <= radius:
                break
            radius = limit if found else min(2 * radius, limit)

        # A standing vehicle may seem to back out of its edge, which must stay a candidate.
        starts, ends = at == 0 or track[at] != track[at - 1], at + 1 == size or track[at] != track[at + 1]
        moved = np.sqrt((x - xs[at - 1]) ** 2 + (y - ys[at - 1]) ** 2)
        if found and not starts and moved < min(JITTER_M, CRAWL * (seconds[at] - seconds[at - 1])):
            for edge in edges[total - counts[at - 1] : total]:
                square = (x - start[edge, 0]) ** 2 + (y - start[edge, 1]) ** 2
                if square < JITTER_M**2 and (seen[edge] != at or along[edge] < AT_NODE_M):
                    if seen[edge] != at:
                        seen[edge], near[found] = at, edge
                        found += 1
                    squared[edge], along[edge], held[edge] = square, 0.0, at

        # A projection that falls on a node stands for the edge that the vehicle surely drove: at a track's start the
        # one that leaves the node, later the one that arrives. Even that is needless if the only way on is nearer.
        count = 0
        for edge in near[:found]:
            close = AT_NODE_M + (starts or ends) * min(tuning.end_m, tuning.end_share * length[edge])
            distance, at_end = np.sqrt(squared[edge]), along[edge] > length[edge] - (close if starts else AT_NODE_M)
            needless = at_end if starts else along[edge] < close
            if at_end and not starts and not ends:
                ways = nearer = 0
                for turn in range(turns.first[edge], turns.first[edge + 1]):
                    onto = turns.onto[turn]
                    ways += not turns.back[turn]
                    nearer += not turns.back[turn] and seen[onto] == at and squared[onto] < squared[edge] - AT_NODE_M
                needless = ways > 0 and nearer == ways
            if distance > limit and held[edge] != at:
                continue
            rank = distance + (needless and held[edge] != at) * tuning.reach_m
            place = total + count
            count = min(count + 1, most)
            while place > total and distances[place - 1] > rank:
                if place < total + most:
                    edges[place], distances[place] = edges[place - 1], distances[place - 1]
                place -= 1
            if place < total + most:
                edges[place], distances[place] = edge, rank
        while count > 1 and distances[total + count - 1] >= tuning.reach_m > distances[total]:
            count -= 1
        for place in range(total, total + count):
            edge = edges[place]
            shares[place], distances[place] = min(along[edge] / length[edge], 1.0), np.sqrt(squared[edge])
        counts[at] = count
        total += count
    return counts, edges[:total], shares[:total], distances[:total]
