"""A library as a file of plain arrays, tied to the map whose edges it numbers."""

import io
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from app.errors import BadInput, TooLarge
from app.feed.files import check_packing, open_seekable, read_errors
from app.ragged import owners
from app.tracks.limits import MAX_LIBRARY_BYTES
from app.tracks.matching.graph import Graph
from app.tracks.matching.library import Library
from app.writing import replacing

FORMAT = 1
_HEADER_BYTES = 4096
_LIMIT = f"the limit for a library of {MAX_LIBRARY_BYTES >> 30} GiB, unpacked"


def save_library(library: Library, graph: Graph, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_bytes(encode_library(library, graph))


def load_library(path: Path, graph: Graph) -> Library:
    with read_errors(path), open_seekable(path) as stream:
        return decode_library(stream, graph, path)


def encode_library(library: Library, graph: Graph) -> bytes:
    if sum(column.nbytes for column in library) > MAX_LIBRARY_BYTES - _HEADER_BYTES:
        raise TooLarge(f"the library would be larger than {_LIMIT}; begin a new one")
    np.savez_compressed(packed := io.BytesIO(), format=FORMAT, roads=graph.roads.fingerprint, **library._asdict())
    return packed.getvalue()


def decode_library(stream: IO[bytes], graph: Graph, path: Path) -> Library:
    """`path` names it in messages."""
    try:
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_LIBRARY_BYTES:
            raise TooLarge(f"{path} is larger than {_LIMIT}")
        check_packing(path, stream.seek(0, io.SEEK_END), size)
        stream.seek(0)
        with np.load(stream) as arrays:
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
