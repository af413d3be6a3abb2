"""The kinds of driver, and the distributions from which each is drawn. The oracle reads the same numbers.

On a day when it travels, a driver makes one tour: out from its home terminal and, perhaps, a second trip from
where it left the road. Pairs hold the value for a working day, then for a rest day.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from app.simulation.arrays import Floats, shares
from app.simulation.graph import Graph

MOST_JITTER = 2.5  # standard deviations by which a start can stray from the usual time


@dataclass(frozen=True, slots=True)
class Profile:
    kind: str
    share: float  # of a working day's trips
    goods: bool
    classes: dict[int, float]
    obu: float
    regular: bool  # stays in the fleet from day to day
    active: tuple[float, float]  # the chance of making a tour
    hours: tuple[float, ...]  # weights of each hour as a driver's usual time to set out
    delay_h: tuple[float, float]  # after the usual time
    jitter_h: tuple[float, float]
    reach_km: float  # the pull of a terminal falls by e over this distance
    border_pull: float
    loyal: tuple[bool, bool]  # goes to one of its favourite terminals, not to a fresh one
    variety: float  # the concentration of the Dirichlet process that gives the favourites
    second_trip: float
    homeward: float  # the chance that the second trip goes home, not on to a fresh terminal
    stay_h: tuple[float, float]  # the median between the two trips
    stay_spread: tuple[float, float]  # on a log scale

    def drivers(self, trips_per_day: int) -> int:
        """How many such drivers it takes to make their share of the trips, about a tenth of second trips being lost."""
        return round(self.share * trips_per_day / (self.active[0] * (1 + 0.9 * self.second_trip)))


_MORNING = (0, 0, 0, 0, 0.2, 2, 14, 40, 26, 6, 2, 1, 1, 2, 1, 0.5, 0.3, 0.3, 0.3, 0.6, 0.3, 0, 0, 0)
_DAYTIME = (0.7, 0.4, 0.3, 0.4, 0.7, 1.6, 3.5, 7, 10, 10, 8, 6, 5.5, 7, 7.5, 7, 6.5, 6, 4.5, 3.5, 3, 2.2, 1.6, 1)
_ALL_HOURS = (5, 5, 5, 6, 7, 7, 6, 5, 5, 5, 4, 3, 3, 3, 3, 2.5, 2, 2, 2, 3, 4, 4, 4, 4)

# fmt: off
PROFILES = (
    Profile(
        "commuter", share=0.42, goods=False, classes={1: 0.98, 2: 0.01, 3: 0.005, 4: 0.005}, obu=0.92, regular=True,
        active=(0.8, 0.28), hours=_MORNING, delay_h=(0, 3), jitter_h=(0.25, 1.8),
        reach_km=18, border_pull=0.05, loyal=(True, False), variety=0.3,
        second_trip=0.9, homeward=0.93, stay_h=(9.6, 4.5), stay_spread=(0.1, 0.45),
    ),
    Profile(
        "haulier", share=0.18, goods=True, classes={11: 0.3, 12: 0.15, 13: 0.08, 14: 0.08, 15: 0.04, 16: 0.35},
        obu=0.75, regular=True, active=(0.7, 0.5), hours=_ALL_HOURS, delay_h=(0, 0), jitter_h=(0.9, 0.9),
        reach_km=60, border_pull=2, loyal=(True, True), variety=1.6,
        second_trip=0.75, homeward=0.8, stay_h=(2.2, 2.2), stay_spread=(0.5, 0.5),
    ),
    Profile(
        "one-off", share=0.33, goods=False, classes={1: 0.95, 2: 0.015, 3: 0.015, 4: 0.02}, obu=0.62, regular=False,
        active=(0.6, 1), hours=_DAYTIME, delay_h=(0, 0.7), jitter_h=(0.4, 0.7),
        reach_km=38, border_pull=1, loyal=(False, False), variety=1,
        second_trip=0.35, homeward=0.88, stay_h=(3.5, 4.5), stay_spread=(0.55, 0.5),
    ),
    Profile(
        "one-off", share=0.07, goods=True,
        classes={11: 0.25, 12: 0.1, 13: 0.05, 14: 0.07, 15: 0.04, 16: 0.46, 21: 0.02, 23: 0.01},
        obu=0.55, regular=False, active=(1, 0.75), hours=_ALL_HOURS, delay_h=(0, 0), jitter_h=(0.4, 0.4),
        reach_km=100, border_pull=5, loyal=(False, False), variety=1,
        second_trip=0.15, homeward=0.6, stay_h=(3, 3), stay_spread=(0.5, 0.5),
    ),
)
# fmt: on


@dataclass(frozen=True, slots=True)
class Demand:
    """Where the drivers of one profile live and go: a gravity model over terminals."""

    home: Floats
    destination: Floats  # [from, to]


def model_demand(graph: Graph) -> list[Demand]:
    """The demand of each of `PROFILES`. Few pay a toll for a very short way, and nobody for none."""
    by_road = dijkstra(csr_array((graph.km, (graph.tail, graph.head))), indices=graph.terminal_node)
    km = by_road[:, graph.terminal_node]
    is_border = np.arange(len(km)) >= graph.stations
    demands = []
    for profile in PROFILES:
        pull = graph.terminal_pull * np.where(is_border, profile.border_pull, 1)
        demands.append(Demand(shares(pull), shares(pull * np.exp(-km / profile.reach_km) * -np.expm1(-km / 20))))
    return demands
