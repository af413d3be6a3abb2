import bz2
import gzip
import json

import osmium
import polars as pl
import pytest

from app.errors import BadInput, TooLarge
from app.tracks.roads import osm as extracts
from app.tracks.roads import roads as module
from app.tracks.roads.files import read_roads

HEADER = "edge_id,source,target,geometry\n"
TABLE = HEADER + '7,a,b,"LINESTRING (113 23, 113.001 23.001, 113.002 23)"\n9,b,a,"LINESTRING (113.002 23, 113 23)"\n'
WAYS = {
    1: ([1, 2, 3], {"highway": "primary"}),
    2: ([2, 4], {"highway": "motorway"}),
    3: ([4, 5], {"highway": "residential", "oneway": "-1"}),
    4: ([3, 5], {"highway": "footway"}),
    5: ([1, 4], {"highway": "service", "access": "no"}),
    6: ([5, 6, 99], {"highway": "tertiary", "junction": "roundabout"}),  # node 99 is beyond the extract
}
DRIVEN = {
    **{"1:0f": (1, 2), "1:1f": (2, 3), "1:0b": (2, 1), "1:1b": (3, 2)},
    **{"2:0f": (2, 4), "3:0b": (5, 4), "6:0f": (5, 6)},
}


def read(tmp_path, content, **options):
    (tmp_path / "roads").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_roads(tmp_path / "roads", **options)


def ends(roads):
    """Node n of the ways is at longitude 113 + n / 100."""
    node = ((roads.lon - 113) * 100).round()
    return dict(zip(roads.ids, zip(node[roads.first[:-1]], node[roads.first[1:] - 1], strict=True), strict=True))


def osm():
    nodes = "".join(f'<node id="{n}" lon="{113 + n / 100}" lat="23"/>' for n in range(1, 7))
    ways = "".join(
        f'<way id="{name}">'
        + "".join(f'<nd ref="{n}"/>' for n in refs)
        + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        + "</way>"
        for name, (refs, tags) in WAYS.items()
    )
    return f'<?xml version="1.0"?><osm version="0.6">{nodes}{ways}</osm>'.encode()


def collection(*lines):
    features = [
        {"type": "Feature", "properties": p, "geometry": {"type": "LineString", "coordinates": c}} for p, c in lines
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def test_one_map_reads_the_same_from_every_form_of_table_and_from_geojson(tmp_path):
    roads, frame = read(tmp_path, TABLE), pl.read_csv(TABLE.encode())
    assert (roads.ids.to_list(), roads.source.tolist(), roads.target.tolist()) == ([7, 9], [0, 1], [1, 0])
    frame.write_parquet(tmp_path / "parquet")
    frame.write_excel(tmp_path / "book.xlsx")
    lines = [[113, 23], [113.001, 23.001], [113.002, 23]], [[113.002, 23], [113, 23]]
    for content in (
        (tmp_path / "parquet").read_bytes(),
        (tmp_path / "book.xlsx").read_bytes(),
        gzip.compress(TABLE.encode()),
        "Roads of 2024\n\n" + frame.rename({"geometry": "WKT"}).write_csv(separator=";"),
        frame.write_ndjson(),
        collection(*zip(frame.drop("geometry").to_dicts(), lines, strict=True)),
        collection(*zip(frame.select("edge_id").to_dicts(), lines, strict=True)),
    ):
        assert read(tmp_path, content).fingerprint == roads.fingerprint


def test_ids_stay_text_unless_all_are_plain_numbers(tmp_path):
    assert read(tmp_path, TABLE.replace("7,a", "007,a")).ids.to_list() == ["007", "9"]


def test_gcj02_roads_are_moved_some_hundred_metres(tmp_path):
    assert 0.003 < read(tmp_path, TABLE).lon[0] - read(tmp_path, TABLE, datum="gcj02").lon[0] < 0.008


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_an_extract_gives_the_drivable_directions_cut_at_junctions(tmp_path, pack):
    roads = read(tmp_path, pack(osm()))
    assert ends(roads) == DRIVEN
    assert dict(zip(roads.ids, roads.speed_kmh, strict=True))["2:0f"] == 100


def test_pbf_and_geojson_ways_give_the_same_edges(tmp_path):
    (tmp_path / "map.osm").write_bytes(osm())
    with osmium.SimpleWriter(tmp_path / "map.pbf") as writer:
        for item in osmium.FileProcessor(tmp_path / "map.osm"):
            writer.add(item)
    lines = [
        ({"osm_id": name, **tags}, [[113 + n / 100, 23] for n in refs if n < 99]) for name, (refs, tags) in WAYS.items()
    ]
    assert ends(read_roads(tmp_path / "map.pbf")) == ends(read(tmp_path, collection(*lines))) == DRIVEN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER, "holds no roads"),
        (TABLE.replace("target", "other"), "has no target column"),
        (TABLE.replace("9,b", "7,b"), "more than one edge '7'"),
        (TABLE.replace("9,b", "9,"), "line 3: source is empty"),
        (TABLE.replace("(113.002 23, 113 23)", "(113.002 23)"), "line 3: the geometry is not one line"),
        (TABLE.replace("LINESTRING (113.002", "CIRCULARSTRING (1 1, 113.002"), "line 3: the geometry is not one line"),
        (TABLE.replace("113.002 23, 113 23", "23 113.002, 23 113"), "line 3 .* swapped"),
        (TABLE.replace("113.002 23, 113 23", "500000 2500000, 500100 2500000"), "line 3 .* must be degrees"),
        (TABLE.replace("113.002 23, 113 23", "113 23, 113.002 23"), "must run from its source to its target"),
        (HEADER + '1,a,b,"LINESTRING (113 23, 113 23)"', "no road that a vehicle can drive"),
        (collection(), "no road that a vehicle can drive"),
        (osm()[:300], "not a readable OpenStreetMap extract"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, content)


def test_a_map_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MAX_EDGES", 1)
    with pytest.raises(TooLarge, match="limit of 1 edges"):
        read(tmp_path, TABLE)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_an_extract_past_the_limit_is_refused_however_it_is_packed(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(extracts, "MAX_OSM_XML_BYTES", len(osm()) - 1)
    with pytest.raises(TooLarge, match="limit for such an extract"):
        read(tmp_path, pack(osm()))


def test_an_extract_that_unpacks_to_far_more_than_its_size_is_refused(tmp_path):
    with pytest.raises(TooLarge, match="unpacks to more than"):
        read(tmp_path, bz2.compress(b"<osm>") + 40 * bz2.compress(b" " * 2**20))
