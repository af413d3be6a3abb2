"""Evidence against each gantry, added up minute by minute (a CUSUM), and the alerts that open and clear on it.

The result does not depend on how many minutes are taken at a time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from app.alerts.alert import Alert, alert_id, duration
from app.alerts.baseline import Baseline
from app.alerts.health.evidence import NEWS, Evidence
from app.alerts.judge import CLOSURE_AFTERMATH, Closure
from app.alerts.scene import Fault
from app.alerts.tuning import HIGH, MEDIUM, GantryKind, Tuning
from app.prediction.arrays import Array
from app.trips.trip import FOREVER, MINUTE, SECOND

# In order of precedence: a late gantry, or one with a wrong clock, looks silent at first.
KINDS: tuple[GantryKind, ...] = ("gantry_late", "gantry_clock", "gantry_clock", "gantry_silent", "gantry_missing")
LATE, AHEAD, BEHIND, SILENT, MISSING = range(5)
SCORE, SINCE, COUNT, OUT_OF = range(4)  # OUT_OF is seconds for the first three kinds, and vehicles for the others
USUALLY_MISSED = 0.02  # at the least
MANY, SOME = 0.5, 0.15  # of the vehicles that it usually reads: missing many opens an alert, and some keeps it open
ORDINARY_VOLUME = 0.5  # of the usual; in less, the gantries' shares are not to be trusted
TRICKLE = 0.25  # of the usual volume; in less, a run of missed gantries is held against its vehicle and not them
SUSPECT = 0.3  # of the evidence for an alert: from there on, no vehicle is blamed for that gantry

Carried = dict[str, list[list[float]]]  # by gantry: each of SCORE to OUT_OF for each kind
Suspected = dict[str, int]  # by gantry: since which minute


class Monitor:
    def __init__(self, baseline: Baseline, tuning: Tuning, carried: Carried, open_alerts: list[Alert]) -> None:
        self.baseline, self._tuning, gantries = baseline, tuning, baseline.network.gantries
        self._sums = np.zeros((4, len(KINDS), baseline.size))
        for code in carried.keys() & gantries.keys():
            self._sums[:, :, gantries[code]] = carried[code]
        self._open = {gantries[one.point_id]: one for one in open_alerts if one.point_id in gantries}
        self._forgotten = [one for one in open_alerts if one.point_id not in gantries]

    def carried(self) -> Carried:
        codes, doubted = self.baseline.network.codes, np.flatnonzero(self._sums[SCORE].any(axis=0)).tolist()
        return {codes[node]: self._sums[:, :, node].tolist() for node in doubted}

    def suspected(self) -> Suspected:
        score, since = self._sums[[SCORE, SINCE]]
        began = np.where(score >= SUSPECT * self._tuning.gantry_evidence, since, np.inf).min(axis=0)
        return {self.baseline.network.codes[node]: int(began[node]) for node in np.flatnonzero(began < np.inf)}

    def advance(self, evidence: Evidence, minutes: range, closures: list[Closure]) -> Iterator[Alert]:
        """Yields an alert each time that it opens, changes its kind or clears."""
        for gone in self._forgotten:
            yield replace(gone, state="cleared", ended=minutes.start * MINUTE)
        self._forgotten = []
        full, (score, since, count, out_of) = self._tuning.gantry_evidence, self._sums
        weights, counts, totals = self._weigh(evidence, minutes, closures)
        on = np.array([kind not in self._tuning.off for kind in KINDS])[:, None]
        for at, minute in enumerate(minutes):
            fresh = score == 0
            since[fresh], count[fresh], out_of[fresh] = minute, 0, 0
            accused = [node for node, alert in self._open.items() if alert.kind == KINDS[MISSING]]
            weights[at, MISSING, accused] = weights[at, -1, accused]
            np.clip(score + weights[at, :-1], 0, full, out=score)
            count += counts[at]
            out_of += totals[at]
            proven = on & (score >= full)
            proven[AHEAD:] &= minute + 1 - since[AHEAD:] >= self._tuning.gantry_minutes
            # Of a gantry that was silent, only what follows counts as missing many.
            silent = proven[SILENT]
            since[MISSING, silent], count[MISSING, silent], out_of[MISSING, silent] = minute, 0, 0
            for node in {*np.flatnonzero(proven.any(axis=0)).tolist(), *self._open}:
                yield from self._decide(node, proven[:, node], (minute + 1) * MINUTE)

    def _weigh(self, seen: Evidence, minutes: range, closures: list[Closure]) -> list[Array]:
        """Weights are logs of how much likelier the minute is with the fault. Each is by minute, kind and node.

        The weights have one more kind, for missing some.
        """
        norms, roads = self.baseline.norms, self.baseline.roads
        assert roads
        times = np.array(minutes) * MINUTE
        slots, volume = roads.chart.calendar.slots(times), seen.reads.sum(axis=1)
        ordinary = volume >= ORDINARY_VOLUME * np.array(norms.volumes)[slots]
        expected = np.array(norms.shares)[slots] * (volume * ordinary)[:, None]
        usual = np.array(norms.missed).clip(USUALLY_MISSED, 0.9)
        per_miss = {share: np.log(1 + share * (1 - usual) / usual) for share in (MANY, SOME)}
        is_trickle = volume < TRICKLE * np.array(norms.volumes)[slots]
        missed = seen.missed - seen.missed_in_runs * is_trickle[:, None]
        for closure in closures:
            during = (times >= closure.since) & (times <= closure.until + CLOSURE_AFTERMATH)
            if during.any():
                zone = np.ix_(during, list(closure.zone(self.baseline.network)))
                expected[zone], missed[zone] = 0, 0
        weights = [
            2.0 * seen.late - 0.5 * seen.reads,
            3.0 * seen.ahead - seen.timed,
            3.0 * seen.behind - seen.timed,
            np.where(
                seen.reads > 0, -np.inf, expected / 2 + missed * per_miss[MANY] / 4
            ),  # or it may only be missing many
            *(per_miss[share] * missed + np.log(1 - share) * seen.caught for share in (MANY, SOME)),
        ]
        counts = [seen.late, seen.ahead, seen.behind, missed, missed]
        totals = [seen.delay, seen.offset, -seen.offset, expected, missed + seen.caught]
        return [np.stack(tables, axis=1, dtype=np.float32) for tables in (weights, counts, totals)]

    def _decide(self, node: int, proven: Array, time: int) -> Iterator[Alert]:
        was, which = self._open.get(node), int(proven.argmax())
        # Misses are heard of late, so one that reads again is not said to miss many until those have all come.
        limps = which == MISSING and time - self._sums[SINCE, MISSING, node] * MINUTE > NEWS
        again = which == SILENT and was and self._sums[SINCE, SILENT, node] * MINUTE >= was.time
        has_changed = was is None or which < KINDS.index(was.kind) or (was.kind == KINDS[SILENT] and (limps or again))
        if proven.any() and has_changed:
            self._open[node] = alert = self._alert(node, which, time)
            if was:
                alert.id, alert.since = was.id, min(was.since, alert.since)
            yield alert
        elif was and not self._sums[SCORE, :, node].any():
            yield replace(self._open.pop(node), state="cleared", ended=time)

    def _alert(self, node: int, which: int, time: int) -> Alert:
        _, minute, count, out_of = self._sums[:, which, node].tolist()
        code, name, since = self.baseline.network.codes[node], self.baseline.name(node), int(minute) * MINUTE
        facts: dict[str, Any]
        if which == SILENT:
            facts = {"expected_reads": round(out_of), "passed_unread": round(count)}
            proof = f"{count:,.0f} vehicles passed it" if count else f"about {out_of:,.0f} reads were expected"
            reason = f"{name} has read nothing for {duration((time - since) / 1e6)}, though {proof}"
        elif which == MISSING:
            facts = {"missed": round(count), "passed": round(out_of)}
            reason = f"{name} missed {count:,.0f} of the last {out_of:,.0f} vehicles"
        else:
            facts = {"reads": round(count), "seconds": round(seconds := abs(out_of) / count)}
            reason = (
                f"{name} uploads its reads about {duration(seconds)} late"
                if which == LATE
                else f"The clock of {name} is about {duration(seconds)} {'ahead' if which == AHEAD else 'behind'}"
            )
        return Alert(
            id=alert_id("gantry", code, time),
            subject="gantry",
            kind=KINDS[which],
            severity=HIGH if which >= SILENT else MEDIUM,
            time=time,
            since=since,
            point_id=code,
            reason=reason,
            evidence=facts,
        )


def faults_of(baseline: Baseline, suspected: Suspected, alerts: list[Alert]) -> dict[int, list[Fault]]:
    """When each gantry could not be relied on: under an alert, under suspicion, or down in the model's own days."""
    network, lead = baseline.network, 30 * MINUTE  # evidence trails the passages that it is about
    faults = {node: [Fault(*period, False) for period in periods] for node, periods in network.outages.items()}
    known: list[tuple[str | None, Fault]] = [
        (code, Fault(minute * MINUTE - lead, FOREVER, False)) for code, minute in suspected.items()
    ]
    for one in alerts:
        is_clock = one.kind == "gantry_clock"  # its reads are then stamped this far from their passages
        off = 2 * one.evidence["seconds"] * SECOND if is_clock else 0
        known.append((one.point_id, Fault(one.since - lead - off, (one.ended or FOREVER) + off, is_clock)))
    for gantry, fault in known:
        if gantry in network.gantries:
            faults.setdefault(network.gantries[gantry], []).append(fault)
    return faults
