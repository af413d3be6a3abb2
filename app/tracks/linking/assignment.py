"""Chooses links so that nothing has two partners at one time."""

import numpy as np
import polars as pl
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import coo_array

from app.ragged import Array


def assign(a: Array, b: Array, probability: Array, begin: Array, end: Array) -> Array:
    """Which of the links between `a[i]` and `b[i]`, each from `begin[i]` to `end[i]`, together have the best odds.

    No match is an answer too, so a link that is less likely than not is never chosen. A long log may have one partner
    after another.

    >>> links = [0, 0, 1], [10, 11, 10], [0.9, 0.8, 0.85], [0, 0, 0], [60, 60, 60]
    >>> assign(*map(np.array, links)).tolist()
    [False, True, True]
    """
    chosen: Array = probability > 0.5
    links = np.flatnonzero(chosen)
    sides = pl.DataFrame({"one": np.append(a[links], b[links]), "link": np.tile(links, 2)})
    sides = sides.with_columns(begin=np.tile(begin[links], 2), end=np.tile(np.maximum(begin, end)[links], 2))
    # All the links of one track that last through the moment when one of them begins exclude each other.
    clashes = sides.with_row_index("moment").join(sides, on="one", suffix="_other", maintain_order="left_right")
    clashes = clashes.filter(pl.col("begin").is_between("begin_other", "end_other")).filter(pl.len().over("moment") > 1)
    if len(clashes):
        contested, column = np.unique(clashes["link_other"].to_numpy(), return_inverse=True)
        row = np.unique(clashes["moment"].to_numpy(), return_inverse=True)[1]
        chance = probability[contested].clip(max=1 - 1e-9)
        one_each = LinearConstraint(coo_array((np.ones(len(row)), (row, column))), ub=1)
        chosen[contested] = milp(np.log(1 / chance - 1), integrality=1, bounds=(0, 1), constraints=one_each).x > 0.5
    return chosen
