"""The states of the chains. As in Li Rui's gantry-sequence database, a run with a single way on is one state."""

from collections import Counter
from functools import cached_property

import msgspec

from app.prediction.history import LEAVE


class States(msgspec.Struct, dict=True):
    sequences: list[list[int]]  # the nodes of each state
    ways: list[tuple[int, int]]  # a state and the node that follows it, or LEAVE; sorted

    @cached_property
    def place(self) -> dict[int, tuple[int, int]]:
        """For each node, its state and its position in it."""
        return {node: (state, at) for state, nodes in enumerate(self.sequences) for at, node in enumerate(nodes)}

    @cached_property
    def ways_of(self) -> list[list[tuple[int, int]]]:
        """For each state, the number and the target of each way on."""
        ways: list[list[tuple[int, int]]] = [[] for _ in self.sequences]
        for way, (state, target) in enumerate(self.ways):
            ways[state].append((way, target))
        return ways

    def rest(self, node: int) -> list[int]:
        """The gantries that are certain to follow the node."""
        state, at = self.place[node]
        return self.sequences[state][at + 1 :]


def merge_states(steps: set[tuple[int, int]], gantries: set[int], entries: set[int]) -> States:
    """Join each gantry to the next when that is its only way on, leaving included, and no other gantry leads there.

    >>> merge_states({(0, 1), (1, 2), (1, LEAVE), (2, 3), (3, LEAVE)}, {0, 1, 2, 3}, set()).sequences
    [[0, 1], [2, 3]]
    """
    onward: dict[int, list[int]] = {node: [] for node in gantries | entries}
    for node, target in sorted(steps):
        onward[node].append(target)
    arrivals = Counter(target for node, target in steps if node in gantries)
    joined = {
        node: targets[0]
        for node, targets in onward.items()
        if node in gantries and len(targets) == 1 and targets[0] != LEAVE and arrivals[targets[0]] == 1
    }
    followers, placed = set(joined.values()), set()
    sequences = []
    for head in sorted(onward, key=lambda node: (node in followers, node)):  # followers left over lie on closed rings
        run: list[int] = []
        at: int | None = head
        while at is not None and at not in placed:
            placed.add(at)
            run.append(at)
            at = joined.get(at)
        if run:
            sequences.append(run)
    ways = [(state, target) for state, run in enumerate(sequences) for target in onward[run[-1]] or [LEAVE]]
    return States(sequences, ways)
