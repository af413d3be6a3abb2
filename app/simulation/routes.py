"""Route choice. Each driver has one of a few tastes, and always takes the route that is cheapest to that taste."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from app.simulation.arrays import Floats, Ints
from app.simulation.graph import Graph

# Rows: passenger, goods. Columns: tastes.
TASTE_SHARES = np.array([[0.5, 0.3, 0.2, 0, 0, 0], [0, 0, 0, 0.5, 0.3, 0.2]])
GOODS_RING_PENALTY = 1.3
PREJUDICE = 0.25  # the spread of a taste's liking for each road, and again for each piece of it, on a log scale


@dataclass(frozen=True, slots=True)
class Routes:
    """Both carriageways cost the same, so the way back is the way there reversed."""

    link_cost: Floats  # [taste, link]
    cost: Floats  # [taste, node, node]
    first_link: Ints  # [taste, from node, to node]; meaningless where the two are the same


def plan_routes(rng: np.random.Generator, graph: Graph) -> Routes:
    """Passenger tastes weigh time. Goods tastes weigh distance, which sets the toll, and shun city rings."""
    by_time = graph.km / graph.limit_kmh
    by_toll = graph.km * np.where(graph.ring, GOODS_RING_PENALTY, 1)
    liking = rng.lognormal(0, PREJUDICE, (TASTE_SHARES.shape[1], graph.road.max() + 1))[:, graph.road]
    liking *= rng.lognormal(0, PREJUDICE, (len(liking), len(graph.km) // 2)).repeat(2, axis=1)
    link_cost = np.where(TASTE_SHARES[0, :, None] > 0, by_time, by_toll) * liking

    nodes = np.arange(len(graph.node_xy))
    link_between = np.zeros((len(nodes), len(nodes)), dtype=np.int64)
    link_between[graph.tail, graph.head] = np.arange(len(graph.km))
    costs, first_links = [], []
    for row in link_cost:
        cost, before = dijkstra(csr_array((row, (graph.tail, graph.head))), return_predecessors=True)
        costs.append(cost)
        first_links.append(link_between[nodes[:, None], np.maximum(before.T, 0)])
    return Routes(link_cost, np.array(costs), np.array(first_links))
