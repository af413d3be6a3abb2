"""The probability of each exit: a first estimate from counts and habit, and a learnt correction of the likeliest."""

from dataclasses import dataclass, replace
from itertools import product

import msgspec
import numpy as np

from app.prediction.arrays import Array, columns, largest, normalised
from app.prediction.best.contexts import CONTEXTS, ORIGIN, PATH, Counts
from app.prediction.best.habit import FITS, HOME_FITS, KINDS, RETURN, SAME_FIRST, Habit, Votes
from app.prediction.net import Net, Rows, fit_net
from app.prediction.queries import Queries
from app.prediction.roads import Roads
from app.trips.past import Past

CANDIDATES = 10
DETOUR_SECONDS = 300.0  # an exit that the trip's origin has a quicker way to is this much less likely, by e
CHUNK = 2048  # queries worked on at once, since there is a column for every exit
_TINY = 1e-7

_VOTE = np.zeros(KINDS, np.float32)
_VOTE[[FITS, SAME_FIRST, HOME_FITS, RETURN]] = 0.3, 0.7, 0.1, 1.0


class Blend(msgspec.Struct, frozen=True):
    """Both are in trips."""

    backoff: float = 10.0  # what a context's more general one counts for
    crowd: float = 1.0  # what all other vehicles count for, against the vehicle's own trips


class Destinations(msgspec.Struct):
    """The stored form."""

    counts: Counts
    returns: dict[str, list[int]]
    blend: Blend = Blend()
    net: Net | None = None


@dataclass(frozen=True)
class Evidence:
    queries: Queries
    totals: Array  # by query and context
    cell: Array
    exit: Array
    count: Array
    votes: Votes


class ExitModel:
    def __init__(self, stored: Destinations, roads: Roads, band_of_slot: Array) -> None:
        self.stored, self._roads, self._band_of_slot = stored, roads, band_of_slot
        self.habit = Habit(roads, stored.returns)
        self._popularity = np.log(roads.single[roads.leave_way] + _TINY)

    def gather(self, queries: Queries, past: Past) -> Evidence:
        return Evidence(
            queries,
            *self.stored.counts.look_up(queries, past.before(len(queries)), self._band_of_slot),
            self.habit.votes(queries, past),
        )

    def exits(self, evidence: Evidence) -> Array:
        """By query and exit."""
        crowd, chances = self._first_estimate(evidence, self.stored.blend)
        if self.stored.net is None:
            return chances
        rows, exit_ = self._candidates(evidence, crowd, chances)
        chances[rows.query, exit_] *= np.exp(self.stored.net(rows)[:, 0].clip(-20, 20))
        return normalised(chances)

    def tuned(self, queries: Queries, past: Past, truth: Array) -> Destinations:
        """Fit the blend and the correction to queries of trips that the counts have not seen."""
        parts = [slice(at, at + CHUNK) for at in range(0, len(queries), CHUNK)]
        evidence = [self.gather(queries[part], past.of(part)) for part in parts]
        if len(queries) < 200:
            return self.stored

        def fit(blend: Blend) -> float:
            chances = self._first_estimate(evidence[0], blend)[1]
            return float(np.log(chances[np.arange(len(chances)), truth[parts[0]]] + 1e-4).sum())

        blend = max(
            (Blend(*values) for values in product((10.0, 3.0, 30.0, 100.0, 300.0), (1.0, 0.3, 0.1, 3.0))), key=fit
        )
        found, chance, is_true, rest = [], [], [], []
        for part, known in zip(parts, evidence, strict=True):
            crowd, chances = self._first_estimate(known, blend)
            rows, exit_ = self._candidates(known, crowd, chances)
            found.append(replace(rows, query=rows.query + part.start))
            chance.append(chances[rows.query, exit_])
            is_true.append(exit_ == truth[part][rows.query])
            rest.append(1 - np.bincount(rows.query, chance[-1], len(chances))[rows.query])
        rows = Rows(
            *(np.concatenate([getattr(one, name) for one in found]) for name in ("own", "shared", "query", "ids"))
        )
        prior, hit, others = np.concatenate(chance), np.concatenate(is_true), np.concatenate(rest).clip(1e-3)

        def loss(output: Array, numbers: Array, firsts: Array) -> tuple[float, Array]:
            """The exits that are not candidates keep their first estimate, as one."""
            weight, true, left = (
                prior[numbers] * np.exp(output[:, 0].clip(-20, 20)),
                hit[numbers],
                others[numbers[firsts]],
            )
            total = np.add.reduceat(weight, firsts) + left
            value = np.log(total).sum() - output[true, 0].sum()
            return value, (weight / total.repeat(np.diff(firsts, append=len(weight))) - true)[:, None]

        return msgspec.structs.replace(self.stored, blend=blend, net=fit_net(rows, loss, 1, width=32, epochs=2))

    def _first_estimate(self, evidence: Evidence, blend: Blend) -> tuple[Array, Array]:
        """From other vehicles alone, and with the vehicle's own trips."""
        queries, votes, reach = evidence.queries, evidence.votes, self._roads.reach[evidence.queries.node]
        by_path = self._backed_off(evidence, slice(0, len(PATH)), reach, blend.backoff)
        by_path = normalised(by_path * (np.exp(self._detour(queries) / -DETOUR_SECONDS) + 1e-3))
        crowd = self._backed_off(evidence, slice(len(PATH), len(PATH + ORIGIN)), by_path, blend.backoff)
        crowd = normalised(crowd * (reach > 0))
        chances = blend.crowd * crowd
        np.add.at(chances, (votes.query, votes.exit), votes.weights @ _VOTE)
        return crowd, normalised(chances)

    def _backed_off(self, evidence: Evidence, contexts: slice, general: Array, backoff: float) -> Array:
        """Each context in turn adds its counts to `backoff` trips' worth of the estimate so far."""
        kept = backoff / (evidence.totals[:, contexts] + backoff)
        later = kept[:, ::-1].cumprod(axis=1)[:, ::-1]
        weights = np.zeros_like(evidence.totals)
        weights[:, contexts] = later / backoff
        place = evidence.cell // len(CONTEXTS) * general.shape[1] + evidence.exit
        counted = np.bincount(place, evidence.count * weights.ravel()[evidence.cell], general.size)
        estimate: Array = counted.reshape(general.shape).astype(np.float32) + later[:, :1] * general
        return estimate

    def _detour(self, queries: Queries) -> Array:
        roads = self._roads
        so_far = roads.apart[queries.first, queries.node][:, None]
        detour: Array = (so_far + roads.to_exit[queries.node] - roads.to_exit[queries.first]).clip(0, 7200)
        return detour

    def _candidates(self, evidence: Evidence, crowd: Array, chances: Array) -> tuple[Rows, Array]:
        roads, queries, votes, contexts = self._roads, evidence.queries, evidence.votes, len(CONTEXTS)
        best = largest(chances, CANDIDATES)
        query, rank = np.nonzero(chances[np.arange(len(best))[:, None], best] > 1e-5)
        exit_, node, count = best[query, rank], queries.node[query], len(query)
        row_of = np.full(chances.shape, count, np.int32)  # one more row takes what is no candidate
        row_of[query, exit_] = np.arange(count)

        counted = np.zeros((count + 1, contexts), np.float32)
        asker, context = np.divmod(evidence.cell, contexts)
        counted[row_of[asker, evidence.exit], context] = evidence.count
        usual = crowd[query, exit_][:, None] + _TINY
        lift = np.log((counted[:count] / usual + 5) / (evidence.totals.take(query, axis=0) + 5)).clip(-4, 4)
        voted, all_votes = np.zeros((count + 1, KINDS), np.float32), np.zeros((len(queries), KINDS), np.float32)
        np.add.at(voted, row_of[votes.query, votes.exit], votes.weights)
        np.add.at(all_votes, votes.query, votes.weights)

        seconds = roads.to_exit[node, exit_]
        detour = roads.apart[queries.first[query], node] + seconds - roads.to_exit[queries.first[query], exit_]
        own = columns(
            np.log(chances[query, exit_]),
            np.log(usual[:, 0]),
            np.log(roads.reach[node, exit_] + _TINY),
            np.log(seconds + 60),
            np.log(detour.clip(0, 7200) + 60),
            seconds == 0,
            roads.named[exit_],
            self._popularity[exit_],
        )
        hour = queries.slot % 24 * (np.pi / 12)
        shared = columns(
            queries.last_pace,
            queries.pace_before,
            queries.pace,
            queries.timed > 0,
            np.exp(-8 * np.abs(votes.manner[:, -1] - np.log1p(queries.approach))) * (queries.approach > 0),
            np.log1p(queries.approach).clip(4, 11),
            np.log1p(queries.depth),
            np.log((queries.seen - queries.started).clip(0, 86_400) + 60),
            queries.origin == roads.elsewhere,
            np.sin(hour),
            np.cos(hour),
            queries.like_slot >= 24,
        )
        certainty = evidence.totals / (evidence.totals + 30)
        kind = (queries.toll_class * 8 + queries.medium)[query]
        ids = np.array([exit_, node + roads.size, kind + 2 * roads.size]).T
        own = np.concatenate([own, lift, np.log1p(voted[:count])], axis=1)
        shared = np.concatenate([shared, certainty, np.log1p(all_votes), votes.summary], axis=1)
        return Rows(own, shared, query, ids), exit_
