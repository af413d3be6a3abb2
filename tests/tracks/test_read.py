import gzip
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import BadInput, GantrycastError, TooLarge
from app.feed.mapping import Mapping
from app.tracks import geojson, limits
from app.tracks.features import feature_batches
from app.tracks.read import read_tracks
from app.tracks.regions import read_region, region_of

BEIJING = ZoneInfo("Asia/Shanghai")
START = datetime(2024, 5, 13, tzinfo=UTC)
ROWS = [(track, START + timedelta(minutes=at), 117.25 + at / 64, 31.5) for track in ("甲", "007") for at in range(4)]
FRAME = pl.DataFrame(ROWS, ["track_id", "time", "lon", "lat"], orient="row")
LOCAL = FRAME.with_columns(pl.col("time").dt.convert_time_zone("Asia/Shanghai").dt.replace_time_zone(None))
TRACKS = {name: [row[1:] for row in ROWS if row[0] == name] for name in ("甲", "007")}


def gpx(tracks):
    def points(its):
        return "".join(f'<trkpt lat="{y}" lon="{x}"><time>{t.isoformat()}</time></trkpt>' for t, x, y in its)

    body = "".join(f"<trk><name>{name}</name><trkseg>{points(its)}</trkseg></trk>" for name, its in tracks.items())
    return f'<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1">{body}</gpx>'


def collection(*features):
    features = [{"properties": own, "geometry": {"type": kind, "coordinates": xy}} for own, kind, xy in features]
    return json.dumps({"type": "FeatureCollection", "features": features})


def line(name, its):
    return {"name": name, "coordTimes": [t.isoformat() for t, *_ in its]}, "LineString", [xy for _, *xy in its]


def read(folder, content, name="tracks", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_tracks(folder / name, BEIJING, **options)


TEXTS = {
    "csv": FRAME.write_csv(),
    "local times": LOCAL.write_csv(),
    "seconds": FRAME.with_columns(pl.col("time").dt.epoch("s")).write_csv(),
    "milliseconds": FRAME.with_columns(pl.col("time").dt.epoch("ms")).write_csv(),
    "day first": LOCAL.write_csv(datetime_format="%d/%m/%Y %H:%M"),
    "decimal commas": FRAME.write_csv(separator=";", decimal_comma=True),
    "chinese": ("轨迹表\n车牌号,定位时间,经度,纬度\n" + LOCAL.write_csv(include_header=False)).encode("gbk"),
    "json lines": FRAME.write_ndjson(),
    "gpx": gpx(TRACKS),
    "gzip": gzip.compress(gpx(TRACKS).encode()),
    "points": collection(*(({"track_id": n, "time": t.timestamp()}, "Point", [x, y, 9]) for n, t, x, y in ROWS)),
    "lines": collection(*map(line, TRACKS, TRACKS.values())),
}


@pytest.mark.parametrize("form", TEXTS)
def test_every_form_of_text_gives_the_same_points(tmp_path, form):
    tracks = read(tmp_path, TEXTS[form])
    assert (tracks.points.select(FRAME.columns).rows(), tracks.warnings) == (ROWS, [])


def test_a_folder_is_read_whole_whatever_its_files_are(tmp_path):
    LOCAL[:3].write_excel(tmp_path / "a.xlsx")
    pl.concat([FRAME[3:4], FRAME.clear(1), FRAME[4:6]]).write_parquet(tmp_path / "b.parquet")
    (tmp_path / "c.gpx").write_text(gpx({"007": TRACKS["007"][2:]}))
    (tmp_path / "._c.gpx").write_bytes(b"\0")
    assert read_tracks(tmp_path, BEIJING).points.select(FRAME.columns).rows() == ROWS


def test_gpx_tracks_of_one_name_stay_apart_and_a_table_without_ids_goes_by_its_file(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.gpx").write_text(gpx({"Track": TRACKS["甲"]}))
    FRAME[:4].drop("track_id").with_row_index("id").write_csv(tmp_path / "lorry.csv")
    assert read_tracks(tmp_path, BEIJING).points["track_id"].unique(maintain_order=True).to_list() == [
        *("Track", "Track-2", "lorry")
    ]


def test_bad_rows_are_counted_and_named(tmp_path):
    bad = (
        "a,soon,117,31\na,1715558400,east,31\na,1715558400,0,0\n,1715558400,117,31\na,1715558400\na,1715558400,131,117"
    )
    tracks = read(tmp_path, FRAME.write_csv() + bad)
    assert (len(tracks.points), tracks.rejected) == (8, 6)
    assert tracks.warnings[0] == "6 of 14 rows of the tracks were left out"
    causes = ("line 10: time 'soon'", "not a number", "0, 0", "track_id is empty", "2 cells")
    assert [cause in told for cause, told in zip(causes, tracks.examples, strict=True)] == [True] * 5


def test_bad_rows_of_a_folder_are_named_by_their_own_file_and_a_broken_line_of_json_is_one(tmp_path):
    (tmp_path / "a.csv").write_text(FRAME.write_csv())
    (tmp_path / "b.csv").write_text(FRAME[:1].write_csv() + "a,soon,117,31\na,1715558400")
    (tmp_path / "c.jsonl").write_text(FRAME.write_ndjson()[:-9])
    tracks = read_tracks(tmp_path, BEIJING)
    places = [example.removeprefix(f"{tmp_path}/").partition(":")[0] for example in tracks.examples]
    assert (len(tracks.points), places) == (16, ["b.csv line 3", "b.csv line 4", "c.jsonl line 8"])


def test_each_file_of_a_folder_has_its_own_date_order(tmp_path):
    for name, dates in {"a": ("13/05/2024", "01/06/2024"), "b": ("05/13/2024", "06/01/2024")}.items():
        (tmp_path / f"{name}.csv").write_text("time,lon,lat\n" + "".join(f"{day} 08:00,117,31\n" for day in dates))
    points = read_tracks(tmp_path, BEIJING).points
    assert points.select("track_id", pl.col("time").dt.month()).rows() == [("a", 5), ("a", 6), ("b", 5), ("b", 6)]


def test_json_objects_that_each_have_keys_of_their_own_are_read(tmp_path):
    lines = (json.dumps({"time": 1715558400 + at, "lon": 117, "lat": 31, f"key{at}": 0}) for at in range(5000))
    assert len(read(tmp_path, "\n".join(lines)).points) == 5000


def test_tracks_are_told_apart_by_plate_and_not_by_route_and_a_swapped_one_stays_to_be_named(tmp_path):
    rows = "A,R1,1715558400,117,31\nB,R1,1715558400,117,31\nC,R1,1715558400,31,117"
    assert read(tmp_path, "plate,route_id,time,lon,lat\n" + rows).points["track_id"].to_list() == ["A", "B", "C"]


def test_gcj02_is_shifted_back_in_china_only(tmp_path):
    text = "time,lon,lat\n1715558400,116.41024450,39.91640428\n1715558401,-8.6,41.1"
    points = read(tmp_path, text, datum="gcj02").points
    assert points["lon", "lat"].rows() == [pytest.approx((116.404, 39.915), abs=1e-7), (-8.6, 41.1)]


def test_dates_that_could_be_either_way_round_need_the_order(tmp_path):
    text = "time,lon,lat\n01/02/2024 08:00,117,31"
    with pytest.raises(BadInput, match="--date-order"):
        read(tmp_path, text)
    assert read(tmp_path, text, mapping=Mapping(date_order="day-first")).points["time"][0].month == 2


REFUSED = {
    "swapped": FRAME.rename({"lon": "lat", "lat": "lon"}).write_csv(),
    "no lat column": FRAME.drop("lat").write_csv(),
    "not in degrees": "time,x,y\n1715558400,500000,3400000",
    "entities": '<!DOCTYPE gpx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><gpx>&b;</gpx>',
    "nested deeper": "<gpx>" + "<a>" * 100_000,
    "tag or comment": '<gpx a="' + "x" * 4_000_000,
    "not valid GPX": gpx(TRACKS)[:-20],
    "not GPX": "<kml/>",
    "not valid JSON": '{"features": ' + "[" * 100_000,
    "as many `times`": collection(({}, "LineString", [[117, 31], [118, 31]])),
    "coordinate system": '{"features": [], "crs": {"properties": {"name": "EPSG:3857"}}}',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, cause):
    with pytest.raises(GantrycastError, match=cause):
        read(tmp_path, REFUSED[cause])


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_POINTS", 7)
    monkeypatch.setattr(geojson, "MAX_GEOJSON_BYTES", 100)
    for form, limit in (("csv", "7 points"), ("json lines", "7 points"), ("lines", "limit for GeoJSON")):
        with pytest.raises(TooLarge, match=limit):
            read(tmp_path, TEXTS[form])


def test_a_region_is_all_the_polygons_of_its_file_mended(tmp_path):
    bow_tie, square = [[0, 0], [2, 2], [2, 0], [0, 2]], [[5, 5], [6, 5], [6, 6], [5, 6], [5, 5]]
    path = tmp_path / "region.geojson"
    path.write_text(collection(({}, "Polygon", [bow_tie]), ({}, "MultiPolygon", [[square]]), ({}, "Point", [9, 9])))
    assert read_region(path).area == pytest.approx(3)
    path.write_text(collection(({}, "Polygon", [[[31, 117], [32, 117], [32, 118]]])))
    with pytest.raises(BadInput, match="swapped"):
        read_region(path)


VALUES = st.recursive(st.none() | st.integers() | st.floats(-200, 200) | st.text(max_size=2), st.lists, max_leaves=12)


@settings(max_examples=60)
@given(st.sampled_from(["Point", "LineString", "MultiLineString", "Polygon", "MultiPolygon", "?"]), VALUES, VALUES)
def test_any_geometry_is_read_or_refused(kind, coordinates, times):
    geometry = {"type": kind, "coordinates": coordinates}
    features = geojson.features_of({"properties": {"times": times}, "geometry": geometry}, "it")
    assert next(feature_batches(features, "it")).cells.height >= 1
    try:
        assert region_of(features, "it").area > 0
    except BadInput as error:
        assert str(error).startswith("it ")
