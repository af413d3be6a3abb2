"""ART1 with fast learning (Carpenter and Grossberg, 1987), on sparse patterns."""

import numpy as np

from app.errors import TooLarge
from app.ragged import Array
from app.tracks.corridors.patterns import Patterns, distinct

CHOICE = 1.5  # L: forward weights are L / (L - 1 + size), which ranks as the paper's 1 / (0.5 + size)
MAX_CATEGORIES = 1000
MAX_WEIGHTS = 500_000_000
NONE = -1


def art1(
    patterns: Patterns,
    vigilance: float,
    templates: Patterns | None = None,
    choice: float = CHOICE,
    width: int | None = None,
) -> tuple[Array, Patterns]:
    """Each pattern's category, in one pass in their order, and the templates afterwards.

    A pattern resonates with a template that holds `vigilance` of its bits, and the template then loses its other bits.
    One that fits none once there are MAX_CATEGORIES gets NONE. With a `width`, that number of bits stands for every
    pattern's size, as it does in artlib.

    >>> art1(Patterns(np.array([0, 3, 6, 9]), np.array([1, 2, 3, 7, 8, 9, 1, 2, 4])), 0.6)[0].tolist()
    [0, 1, 0]
    """
    templates = templates or patterns.take(np.arange(0))
    vocabulary, count = distinct(patterns.codes, templates.codes), len(templates)
    room = max(min(MAX_CATEGORIES, count + len(patterns)), count)
    if len(vocabulary) * room > MAX_WEIGHTS:
        raise TooLarge(f"the runs cover more than the limit of {MAX_WEIGHTS // room:,} cells; use larger cells")
    bits = np.split(vocabulary.searchsorted(templates.codes), templates.starts[1:])[:-1]
    held, sizes = np.zeros((len(vocabulary), room), np.uint8), np.zeros(room)
    for category, its in enumerate(bits):
        held[its, category], sizes[category] = 1, len(its)
    labels, columns = np.full(len(patterns), NONE), vocabulary.searchsorted(patterns.codes)
    for at, pattern in enumerate(np.split(columns, patterns.starts[1:])[:-1]):
        size = width or len(pattern)
        common = held[pattern, :count].sum(axis=0, dtype=np.uint16 if size < 1 << 16 else np.int64)
        resonant = np.flatnonzero(common / max(size, 1) >= vigilance)
        if len(resonant):
            labels[at] = won = resonant[(common[resonant] / (choice - 1 + sizes[resonant])).argmax()]
            if common[won] < len(bits[won]):
                kept = pattern[held[pattern, won] == 1]
                held[bits[won], won] = 0
                held[kept, won], bits[won] = 1, kept
            sizes[won] = common[won]
        elif count < room:
            labels[at], held[pattern, count], sizes[count] = count, 1, size
            bits.append(pattern)
            count += 1
    return labels, Patterns(np.cumsum([0, *map(len, bits)]), vocabulary[np.concatenate([columns[:0], *bits])])
