import json
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from app.feed.files import expand
from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.read import GANTRY
from app.feed.registry import read_registry
from app.simulation.files import Form, write_folder
from app.simulation.province import Province
from app.simulation.records import mainland_records
from app.simulation.simulator import Day

PARSER = Parser(Mapping(), ZoneInfo("Asia/Shanghai"))


def essentials(reads: pl.DataFrame) -> pl.DataFrame:
    return reads.drop("arrival", "extra", "place", strict=False)


def test_mainland_records_parse_back_to_the_reads_in_order(province: Province, dirty_day: Day) -> None:
    records = mainland_records(province, dirty_day.reads)
    values = [value.encode() for value in records["value"]]
    batch = PARSER.messages(values, "mixed", [0] * len(values), range(len(values)))
    assert batch.rejects == []
    assert essentials(batch.reads).equals(essentials(dirty_day.reads))
    assert set(records["topic"]) == {"gantry", "entry", "exit", "plate"}
    assert records["key"].equals(dirty_day.reads["point_id"])


def test_unknown_plates_and_pass_ids_are_spelled_as_placeholders(province: Province, dirty_day: Day) -> None:
    reads = dirty_day.reads.filter(kind=GANTRY)
    sent = pl.DataFrame([json.loads(value) for value in mainland_records(province, reads)["value"]])
    assert {"默A00000_9", "0", "999999999"} <= set(sent["vehiclePlate"].filter(reads["vehicle_id"].is_null()))
    assert sent["passId"].str.starts_with("000000").equals(reads["trip_id"].is_null())
    assert sent["passId"].str.contains(r"^0\d{35}$").all()


def test_a_gantry_transaction_names_the_trips_entry(province: Province, dirty_day: Day) -> None:
    reads = dirty_day.reads.filter(kind=GANTRY)
    sent = pl.DataFrame([json.loads(value) for value in mainland_records(province, reads)["value"]])
    truth = dirty_day.trips.join(province.stations, left_on="entry", right_on="point_id")
    both = sent.join(truth, left_on="passId", right_on="trip_id")
    assert len(both) > len(sent) / 2
    assert both["enTollStationHex"].equals(both["hex"])
    assert both["enTime"].equals(both["entry_time"].dt.convert_time_zone("Asia/Shanghai").dt.to_string("%FT%T"))


def test_a_full_transaction_has_two_hundred_fields(province: Province, dirty_day: Day) -> None:
    read = dirty_day.reads.filter(kind=GANTRY).head(1)
    short, full = (json.loads(mainland_records(province, read, full)["value"][0]) for full in (False, True))
    assert len(full) == 200
    assert short.items() <= full.items()


def test_no_reads_make_no_records(province: Province, dirty_day: Day) -> None:
    assert mainland_records(province, dirty_day.reads.clear()).shape == (0, 4)


@pytest.mark.parametrize(("form", "full"), [("jsonl", False), ("csv", False), ("csv", True), ("parquet", False)])
def test_every_file_form_holds_the_same_reads(
    tmp_path: Path, province: Province, dirty_day: Day, form: Form, full: bool
) -> None:
    assert write_folder(tmp_path, province, [dirty_day], form, full) == len(dirty_day.reads)
    parsed = pl.concat(batch.reads for path in expand([tmp_path / "reads"]) for batch in PARSER.file(path))
    assert essentials(parsed).sort(pl.all()).equals(essentials(dirty_day.reads).sort(pl.all()))
    assert pl.read_parquet(tmp_path / "truth" / "trips-2026-03-02.parquet").equals(dirty_day.trips)


def test_the_network_files_load_as_registries(tmp_path: Path, province: Province) -> None:
    write_folder(tmp_path, province, [])
    gantries, segments, stations = (read_registry(path, Mapping()) for path in sorted((tmp_path / "network").iterdir()))
    assert set(province.gantries.filter(~pl.col("virtual"))["point_id"]) <= set(gantries.points["point_id"])
    assert set(stations.points["point_id"]) == set(province.stations["point_id"])
    assert len(segments.segments) == len(province.segments)
