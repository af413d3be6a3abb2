"""The ways of an OpenStreetMap extract."""

import bz2
import gzip
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from app.errors import BadInput, TooLarge
from app.feed.files import check_packing, open_bytes
from app.feed.values import shown
from app.tracks.limits import MAX_OSM_PBF_BYTES, MAX_OSM_XML_BYTES
from app.tracks.roads.roads import Roads
from app.tracks.roads.ways import Way, roads_of_ways, use_of

_BZIP2, _GZIP = b"BZh", b"\x1f\x8b"


def osm_form(path: Path) -> str | None:
    """Osmium's name for the file's form once it is unpacked, if it is an extract."""
    with open_bytes(path) as stream:
        start = stream.read(4096)
    return "pbf" if b"OSMHeader" in start[:32] else "osm" if start.startswith(_BZIP2) or b"<osm" in start else None


def read_osm(path: Path, form: str) -> Roads:
    """A packed file is unpacked here, since osmium would do so without a limit."""
    size = path.stat().st_size
    _check_size(path, form, size)
    with path.open("rb") as packed:
        start = packed.peek()
        if not start.startswith((_BZIP2, _GZIP)):
            return roads_of_ways(path, _ways(path, path, form))
        with (bz2 if start.startswith(_BZIP2) else gzip).open(packed) as stream, tempfile.NamedTemporaryFile() as copy:
            while block := stream.read(1 << 20):
                copy.write(block)
                check_packing(path, packed.tell(), copy.tell())
                _check_size(path, form, copy.tell())
            copy.flush()
            return roads_of_ways(path, _ways(path, Path(copy.name), form))


def _check_size(path: Path, form: str, size: int) -> None:
    """Every node's place is held in memory, and all of them come before the first way."""
    if size > (most := MAX_OSM_PBF_BYTES if form == "pbf" else MAX_OSM_XML_BYTES):
        raise TooLarge(
            f"{path} is larger than the limit for such an extract of {most >> 20:,} MiB; cut out the region of the "
            "tracks, or keep only its roads with `osmium tags-filter FILE w/highway -o roads.osm.pbf`"
        )


def _ways(path: Path, unpacked: Path, form: str) -> Iterator[Way]:
    """An extract may lack nodes beyond its border: a way is then cut there."""
    import osmium

    file = osmium.io.File(str(unpacked.resolve()), form)
    reader = osmium.FileProcessor(file, osmium.osm.NODE | osmium.osm.WAY).with_locations()
    try:
        for way in reader.with_filter(osmium.filter.KeyFilter("highway")):
            if isinstance(way, osmium.osm.Way) and (use := use_of(way.tags.get)):
                for known, run in groupby(way.nodes, lambda node: node.location.valid()):
                    if known and len(nodes := [(node.ref, node.lon, node.lat) for node in run]) > 1:
                        refs = np.array([node[0] for node in nodes])
                        yield Way(str(way.id), use, refs, np.array(nodes)[:, 1:])
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise BadInput(f"{path} is not a readable OpenStreetMap extract: {shown(str(error))}") from None
