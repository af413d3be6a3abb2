import gzip
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from app.errors import BadInput, TooLarge
from app.feed.mapping import Mapping
from app.travel import speed_files
from app.travel.grid import OBSERVATION_SCHEMA
from app.travel.speed_files import read_speeds

TAIPEI = ZoneInfo("Asia/Taipei")
M05A = "2024/06/03 08:00,01F0017N,01F0005N,31,91,60\r\n2024/06/03 08:00,01F0017N,01F0005N,5,0,0\r\n"
EIGHT = datetime(2024, 6, 3, tzinfo=UTC)
ROWS = [(EIGHT, "01F0017N", "01F0005N", "31", 91, 60), (EIGHT, "01F0017N", "01F0005N", "5", 0, 0)]


def read(tmp_path, text, **mapping):
    (path := tmp_path / "speeds.csv").write_text(text)
    return read_speeds([path], TAIPEI, Mapping(**mapping))


def test_a_folder_of_m05a_files_is_read_as_published_or_packed(tmp_path):
    (tmp_path / "08").mkdir()
    (tmp_path / "08" / "a.csv").write_text(M05A)
    (tmp_path / "08" / "b.csv.gz").write_bytes(gzip.compress(M05A.encode()))
    found = read_speeds([tmp_path], TAIPEI)
    assert (found.schema, found.rows()) == (OBSERVATION_SCHEMA, 2 * ROWS)


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson", "json", "excel"])
def test_our_own_columns_read_the_same_in_every_format(tmp_path, form):
    rows = pl.DataFrame(ROWS, OBSERVATION_SCHEMA, orient="row").with_columns(time=datetime(2024, 6, 3, 8))
    getattr(rows, f"write_{form}")(path := tmp_path / f"speeds.{form}")
    assert read_speeds([path], TAIPEI).rows() == ROWS


def test_class_and_volume_are_optional_and_a_decimal_comma_is_read(tmp_path):
    found = read(tmp_path, "Speeds\n\nFrom ID;To ID;Time;Speed (km/h)\nA;B;2024-06-03T00:00Z;88,5\n")
    assert found.rows() == [(EIGHT, "A", "B", None, 88.5, None)]


def test_a_doubtful_date_needs_its_order(tmp_path):
    text = "time,from_id,to_id,speed_kmh\n03/06/2024 08:00,A,B,90\n"
    with pytest.raises(BadInput, match=r"line 2: .*--date-order"):
        read(tmp_path, text)
    assert read(tmp_path, text, date_order="day-first")["time"][0] == EIGHT
    assert read(tmp_path, text + "13/06/2024 08:00,A,B,90\n")["time"][0] == EIGHT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,from_id,to_id\n2024-06-03 08:00,A,B\n", "has no speed_kmh column"),
        ("time,from_id,to_id,vehicle_class,volume,speed\n" + M05A, "has no speed_kmh column"),
        (M05A + "2024/06/03 08:05,01F0017N,01F0005N,31,fast,3\n", "line 3: speed_kmh 'fast' is not a number"),
        (M05A + "2024/06/03 08:05,,01F0005N,31,90,3\n", "line 3: from_id '' is empty"),
        (M05A + "2024/06/03 08:05,01F0017N\n", "line 3: the row has 2 cells"),
        ("soon,01F0017N,01F0005N,31,90,3\n" + M05A, "line 1: time 'soon' is not a time"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, text)


def test_taiwans_travel_times_are_not_taken_for_speeds(tmp_path):
    (path := tmp_path / "TDCS_M04A_20240603_080000.csv").write_text(M05A)
    with pytest.raises(BadInput, match="is an M04A file"):
        read_speeds([path], ZoneInfo("UTC"))


def test_a_bad_row_in_a_folder_is_named_by_its_own_file(tmp_path):
    for name, text in {"a": M05A, "b": M05A.replace(",0,0", ",slow,0"), "c": M05A}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    with pytest.raises(BadInput, match=r"b\.csv line 2: speed_kmh 'slow'"):
        read_speeds([tmp_path], TAIPEI)


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_speeds_past_the_limit_are_refused(tmp_path, monkeypatch, form):
    monkeypatch.setattr(speed_files, "MAX_ROWS", 1)
    getattr(pl.DataFrame(ROWS, OBSERVATION_SCHEMA, orient="row"), f"write_{form}")(path := tmp_path / "speeds")
    with pytest.raises(TooLarge, match="limit of 1 rows"):
        read_speeds([path], TAIPEI)
