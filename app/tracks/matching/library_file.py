"""A library as a file of plain arrays, tied to the map whose edges it numbers."""

import zipfile
from pathlib import Path

import numpy as np

from app.errors import BadInput
from app.feed.files import check_packing, read_errors
from app.ragged import owners
from app.tracks.matching.graph import Graph
from app.tracks.matching.library import Library
from app.writing import replacing

FORMAT = 1


def save_library(library: Library, graph: Graph, path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, format=FORMAT, roads=graph.roads.fingerprint, **library._asdict())


def load_library(path: Path, graph: Graph) -> Library:
    try:
        with read_errors(path), zipfile.ZipFile(path) as archive, np.load(path) as arrays:
            check_packing(path, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
            if arrays["format"] != FORMAT:
                raise BadInput(f"{path} was made by another version of Gantrycast; make it again from the tracks")
            if arrays["roads"] != graph.roads.fingerprint:
                raise BadInput(f"{path} was made for other roads; use those, or make it again from the tracks")
            kinds = zip(Library._fields, Library.empty(), strict=True)
            library = Library(*(arrays[name].astype(like.dtype, order="C", casting="safe") for name, like in kinds))
        if _is_sound(library, graph):
            return library
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, MemoryError, NotImplementedError):
        pass
    raise BadInput(f"{path} is not a library of routes, or is damaged")


def _is_sound(library: Library, graph: Graph) -> bool:
    """The compiled loops check no index."""
    first, edge, entered, left, ends = library
    if (
        first.ndim != 1
        or ends.shape != (library.routes, 2)
        or {edge.shape, entered.shape, left.shape} != {(first[-1],)}
    ):
        return False
    if first[0] != 0 or (np.diff(first) < 1).any() or ((edge < 0) | (edge >= len(graph.length))).any():
        return False
    joined = graph.turns_between(edge[:-1], edge[1:])[np.diff(owners(first)) == 0] >= 0
    return bool(joined.all() and np.isfinite(ends).all() and ((entered <= left) & (left - entered < 1e9)).all())
