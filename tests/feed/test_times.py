from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import BadInput
from tests.feed.samples import EIGHT, OWN, messages, one_read, read_file, reason, saved


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-01-31T08:00:00", "2024-01-31 08:00:00.000", " 2024-01-31 08:00 ", "2024/1/31 8:00", "2024.01.31 08:00"),
        *("2024-01-31T00:00:00Z", "2024-01-31T05:30:00+05:30", "2024-01-30 19:00:00-0500", "2024-01-31 08:00:00+08"),
        *("31/1/2024 08:00:00", "1/31/2024 8:00 AM", "31.01.2024 08:00", "31 Jan 2024 08:00", "January 31, 2024 8:00"),
        *("2024年1月31日 8时00分00秒", "2024/1/31 上午 08:00:00", "２０２４-01-31 08：00", "2024-01-31 00:00:00 UTC"),
        *("20240131080000", 20240131080000, "20240131080000000", "202401310800", "20240131T080000"),
        *(1706659200, 1706659200.0, "1706659200000", 1706659200000000, 1706659200000000000),
        *(45322.333333333336, "45322.33333"),
    ],
)
def test_every_spelling_gives_the_same_instant(spelling: object) -> None:
    assert one_read(OWN | {"time": spelling})["time"] == EIGHT


@pytest.mark.parametrize(
    "spelling", ["2024-01-31 20:00:00.25", "1/31/2024 8:00:00.250 PM", 1706702400.25, 1706702400250]
)
def test_afternoons_and_fractions_are_kept(spelling: object) -> None:
    assert one_read(OWN | {"time": spelling})["time"] == EIGHT + timedelta(hours=12, milliseconds=250)


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("1970-01-01 08:00:00", "outside the years"),
        ("9999-12-31 23:59:59", "outside the years"),
        (0, "outside the years"),
        ("2024-02-30 08:00:00", "is not a time"),
        ("24-01-31 08:00:00", "is not a time"),
        ("soon", "is not a time"),
        ("2024-01-31", "no time of day"),
        ("——", "time is missing"),
        ("01/02/2024 08:00", "--date-order"),
    ],
)
def test_a_bad_time_is_rejected_with_its_cause(spelling: object, cause: str) -> None:
    assert cause in reason(OWN | {"time": spelling})


def test_hours_that_the_clocks_skip_or_repeat_take_the_earlier_offset() -> None:
    times = ["2024-03-10 02:30:00", "2024/3/10 2:30", "2024-11-03 01:30:00", "2024/11/3 1:30"]
    reads = messages(*(OWN | {"time": time} for time in times), timezone="America/New_York").reads
    gap, fold = datetime(2024, 3, 10, 7, 30, tzinfo=UTC), datetime(2024, 11, 3, 5, 30, tzinfo=UTC)
    assert reads["time"].to_list() == [gap, gap, fold, fold]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.datetimes(datetime(2000, 1, 2), datetime(2099, 12, 30)), st.sampled_from(["Asia/Taipei", "Europe/Berlin"]))
def test_bulk_and_one_by_one_parsing_agree(naive: datetime, zone: str) -> None:
    instant = naive.replace(tzinfo=ZoneInfo(zone), fold=0).astimezone(UTC)
    millis = int(instant.replace(microsecond=0).timestamp()) * 1000
    times = [naive.isoformat(), f"{naive:%Y/%m/%d %H:%M:%S.%f}", millis, f"{millis}.0"]
    found = messages(*(OWN | {"time": time} for time in times), timezone=zone).reads["time"].to_list()
    assert found == [instant] * 2 + [instant.replace(microsecond=0)] * 2


def test_a_message_never_borrows_the_date_order_of_its_batch() -> None:
    batch = messages(OWN | {"time": "23/02/2024 08:00"}, OWN | {"time": "01/02/2024 08:00"})
    assert [reject.place for reject in batch.rejects] == ["etc/3/1"]


def dated(folder: Path, *dates: str) -> Path:
    return saved(folder, "point_id,time\n" + "".join(f"G1,{date} 12:00\n" for date in dates))


@pytest.mark.parametrize(("later", "month"), [("13/02/2024", 2), ("02/13/2024", 1)])
def test_a_file_settles_its_date_order_from_later_rows(tmp_path: Path, later: str, month: int) -> None:
    batch = read_file(dated(tmp_path, "01/02/2024", "01/02/2024", later), batch_size=1)
    assert batch.reads["time"].dt.month().to_list() == [month, month, 2]


def test_a_file_of_ambiguous_dates_is_refused_until_the_order_is_given(tmp_path: Path) -> None:
    path = dated(tmp_path, "01/02/2024", "02/02/2024")
    with pytest.raises(BadInput, match=r"line 2: time '01/02/2024 12:00' could be .* --date-order"):
        read_file(path)
    assert read_file(path, date_order="month-first").reads["time"].dt.month().to_list() == [1, 2]


def test_one_ambiguous_date_does_not_refuse_a_file(tmp_path: Path) -> None:
    batch = read_file(dated(tmp_path, "2024-02-01", "01/02/2024", "2024-02-01"))
    assert (batch.reads.height, len(batch.rejects)) == (2, 1)


@pytest.mark.parametrize("dtype", [pl.Datetime("ms"), pl.Datetime("ns"), pl.Datetime("us", "Asia/Tokyo")])
def test_typed_times_are_read_and_checked(tmp_path: Path, dtype: pl.Datetime) -> None:
    times = [EIGHT, EIGHT.replace(year=2000), EIGHT.replace(year=1999)]
    column = pl.Series([t.astimezone(UTC) if dtype.time_zone else t.replace(tzinfo=None) for t in times]).cast(dtype)
    pl.DataFrame({"point_id": "G1", "time": column}).write_parquet(tmp_path / "reads.parquet")
    batch = read_file(tmp_path / "reads.parquet")
    assert batch.reads["time"].to_list() == times[:2]
    assert "outside the years" in batch.rejects[0].reason
