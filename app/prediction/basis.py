"""What an answer rests on, in a few words."""

import numpy as np

from app.prediction.arrays import Array
from app.prediction.best.contexts import CONTEXTS
from app.prediction.best.destination import Evidence
from app.prediction.best.habit import FITS, HOME_FITS
from app.prediction.queries import Labels
from app.prediction.roads import Roads

ENOUGH = 20  # trips, for a context to be the one that is named
_NAMED = [CONTEXTS.index(context) for context in ((), ("route", "origin"), ("route", "origin", "class"))]


def counted_basis(roads: Roads, nodes: Array, suffix: str) -> list[str]:
    return [f"{_trips(roads.chart.passes.get(node, 0))} that came this way{suffix}" for node in nodes.tolist()]


def best_basis(evidence: Evidence, likeliest: Array, labels: Labels, roads: Roads) -> list[str]:
    """The vehicle's own trips, where they bear on the likeliest exit, and the most particular group of others."""
    votes, queries = evidence.votes, evidence.queries
    agrees = votes.exit == likeliest[votes.query]
    fitting, agreeing, home = (
        np.bincount(votes.query, weights, len(queries)).round().astype(int).tolist()
        for weights in (votes.weights[:, FITS], votes.weights[:, FITS] * agrees, votes.weights[:, HOME_FITS] * agrees)
    )
    classes = ["", *labels.toll_classes]
    totals = evidence.totals[:, _NAMED].round().astype(int).tolist()
    unnamed = (queries.origin == roads.elsewhere).tolist()
    said = []
    for at, ((here, same_entry, same_class), toll_class) in enumerate(
        zip(totals, queries.toll_class.tolist(), strict=True)
    ):
        entry = "from this start" if unnamed[at] else "from this entry"
        if toll_class and same_class >= ENOUGH:
            others = f"{same_class:,} class {classes[toll_class]} trips {entry}"
        else:
            others = f"{same_entry:,} trips {entry}" if same_entry >= ENOUGH else f"{_trips(here)} that came this way"
        if agreeing[at]:
            own = (
                f"{agreeing[at]} of this vehicle's last {fitting[at]} trips"
                if fitting[at] > 1
                else "this vehicle's last trip"
            )
            others = f"{own} this way; {others}"
        elif home[at]:
            others = f"the way back to where this vehicle came from; {others}"
        said.append(others)
    return said


def _trips(count: int) -> str:
    return "1 trip" if count == 1 else f"{count:,} trips"
