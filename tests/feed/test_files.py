import csv
import gzip
import io
import json
import os
import zipfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
import pytest
import xlsxwriter

from app.errors import BadInput, TooLarge
from app.feed.files import expand
from tests.feed.samples import ENTRY, EXIT, PLATE_READ, TRANSACTION, messages, parser, read_file, saved

CLEAN = """trip_id,vehicle_id,vehicle_class,kind,point_id,time
T1,V1,1,entry,,2024-01-31 07:40:00
T1,V1,1,gantry,門架1,2024-01-31 08:00:00
T2,,11,gantry,門架2,2024-01-31 08:00:05
"""
ROWS = list(csv.reader(io.StringIO(CLEAN)))
RECORDS = list(csv.DictReader(io.StringIO(CLEAN)))
TYPED = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
JSON_LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)


def parquet(frame: pl.DataFrame) -> bytes:
    stream = io.BytesIO()
    frame.write_parquet(stream)
    return stream.getvalue()


def workbook(**sheets: list[Any]) -> bytes:
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "yyyy-mm-dd hh:mm:ss", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return stream.getvalue()


FORMS: dict[str, Callable[[], str | bytes]] = {
    "gbk.csv": lambda: CLEAN.encode("gbk"),
    "big5.csv": lambda: CLEAN.encode("big5"),
    "marked.csv": lambda: CLEAN.encode("utf-8-sig"),
    "unicode.txt": lambda: CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons.csv": lambda: "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";\r\n"),
    "old-mac.csv": lambda: CLEAN.replace("\n", "\r").strip(),
    "titled.csv": lambda: '"Report,\nJanuary",,,\nTime,today\n\n' + CLEAN,
    "gaps.csv": lambda: CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "words.csv": lambda: CLEAN.replace("trip_id", "Trip ID ").replace("time", "TIME").replace(",", ", "),
    "quoted.csv": lambda: "\n".join(",".join(f'"{cell}"' for cell in [*row[::-1], "a,\nb"]) for row in ROWS),
    "packed.csv.gz": lambda: gzip.compress(CLEAN.encode("gbk")),
    "lines.jsonl": lambda: JSON_LINES + "\n\n",
    "lines.json": lambda: JSON_LINES.encode("gbk"),
    "array.jsonl": lambda: json.dumps(RECORDS),
    "indented.json.gz": lambda: gzip.compress(json.dumps(RECORDS, indent=2).encode("utf-8-sig")),
    "typed.parquet": lambda: parquet(TYPED.cast({"vehicle_class": pl.Float64, "kind": pl.Categorical})),
    "wide.parquet.gz": lambda: gzip.compress(parquet(TYPED.with_columns(notes=pl.lit([1, 2])))),
    "book.xlsx": lambda: workbook(notes=[["Read me"]], data=[["Report"], [], ROWS[0], *TYPED.rows()]),
    "sheets.xlsx": lambda: workbook(first=ROWS[:2], second=[ROWS[0], [], *ROWS[2:]]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_gives_the_reads_of_the_clean_one(tmp_path: Path, name: str) -> None:
    batch = read_file(saved(tmp_path, FORMS[name](), name), batch_size=2)
    assert batch.rejects == []
    assert batch.reads.equals(messages(*RECORDS).reads.with_columns(place=pl.Series(["1", "2", "3"])))


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
@pytest.mark.parametrize("vehicle", ["鲁A0T001_0", "豫B0T002", "通行记录导出"])
def test_one_chinese_value_is_enough_to_find_the_encoding(tmp_path: Path, vehicle: str, encoding: str) -> None:
    path = saved(tmp_path, f"vehicle_id,point_id,time\n{vehicle},G1,2024-01-31 08:00\n".encode(encoding))
    assert read_file(path).reads["vehicle_id"].to_list() == [vehicle]


def test_chinese_that_comes_late_in_a_file_still_decides_its_encoding(tmp_path: Path) -> None:
    text = "point_id,time\n" + "G1,2024-01-31 08:00:00\n" * 60_000 + "门架2,2024-01-31 08:00:00\n"
    batches = list(parser().file(saved(tmp_path, text.encode("gbk")), 25_000))
    assert [batch.reads.height for batch in batches] == [25_000, 25_000, 10_001]
    assert batches[-1].reads["point_id"][-1] == "门架2"


def test_text_that_could_be_gbk_or_big5_asks_for_the_encoding(tmp_path: Path) -> None:
    path = saved(tmp_path, "point_id,time\n基隆,2024-01-31 08:00\n".encode("big5"))
    with pytest.raises(BadInput, match="--encoding"):
        read_file(path)
    assert read_file(path, encoding="big5").reads["point_id"].to_list() == ["基隆"]


def test_a_table_may_mix_the_mainland_records(tmp_path: Path) -> None:
    records = [ENTRY, TRANSACTION, PLATE_READ, EXIT]
    batch = read_file(saved(tmp_path, pl.DataFrame(records).write_csv()))
    assert batch.reads.drop("place").equals(messages(*records).reads.drop("place"))


@pytest.mark.parametrize("envelope", [{"n": [1], "data": RECORDS}, [{"data": RECORDS[:1]}, {"data": RECORDS[1:]}]])
def test_a_json_file_may_be_an_envelope(tmp_path: Path, envelope: object) -> None:
    batch = read_file(saved(tmp_path, json.dumps(envelope, indent=1), "reads.json"), envelope="data")
    assert batch.reads["trip_id"].to_list() == ["T1", "T1", "T2"]


def test_a_long_envelope_streams(tmp_path: Path) -> None:
    records = [RECORDS[1] | {"trip_id": n, "note": "é" * 200} for n in range(2000)]
    path = saved(tmp_path, json.dumps({"n": [1], "a": {"数据": records}, "z": 0}), "reads.json")
    batches = list(parser(envelope="a.数据").file(path, 500))
    assert [batch.reads["trip_id"][-1] for batch in batches] == ["499", "999", "1499", "1999"]
    with pytest.raises(BadInput, match="no key 'b'"):
        read_file(path, envelope="b")


def test_a_bad_item_of_an_array_costs_only_itself(tmp_path: Path) -> None:
    good = json.dumps(RECORDS[1] | {"lane": float("nan")}).encode()
    bad = [b'{"lane": ' + b"9" * 5000 + b"}", b'{"lane": "\xff"}']
    batch = read_file(saved(tmp_path, b"[" + b",".join([good, *bad, good]) + b"]", "reads.json"), encoding="utf-8")
    assert (batch.reads["place"].to_list(), [reject.raw for reject in batch.rejects]) == (["1", "4"], bad)


def test_a_bad_line_of_json_costs_only_itself_even_as_the_first(tmp_path: Path) -> None:
    batch = read_file(saved(tmp_path, '{"trip_id": "T\n\n' + JSON_LINES + "\n7", "reads.jsonl"))
    assert batch.reads["place"].to_list() == ["2", "3", "4"]
    assert [reject.origin.split(".jsonl ")[1] for reject in batch.rejects] == ["line 1", "line 6"]


def test_a_long_number_in_a_workbook_is_refused_since_excel_has_rounded_it(tmp_path: Path) -> None:
    rows = [["trip_id", "point_id", "time"], [1.13012e34, "G1", datetime(2024, 1, 31)], [7, 8, datetime(2024, 1, 31)]]
    batch = read_file(saved(tmp_path, workbook(data=rows), "reads.xlsx"))
    assert batch.reads.select("trip_id", "point_id").rows() == [("7", "8")]
    assert "Excel" in batch.rejects[0].reason
    assert batch.rejects[0].origin.endswith("reads.xlsx sheet data row 2")


def test_one_sheet_can_be_chosen(tmp_path: Path) -> None:
    path = saved(tmp_path, FORMS["sheets.xlsx"](), "reads.xlsx")
    assert read_file(path, sheet="first").reads.height == 1
    with pytest.raises(BadInput, match=r"no sheet 'third'.*first, second"):
        read_file(path, sheet="third")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", CLEAN.replace("time", "when"), "has no time column.*--feed.*point_id, when"),
        ("a.csv", CLEAN.replace("point_id", "gantry"), "has no point_id column"),
        ("a.csv", CLEAN.replace("kind", "Time"), "more than one column named 'Time'"),
        ("a.csv", bytes(range(256)), "has no time column"),
        ("a.json", json.dumps(RECORDS)[:-20], "not valid JSON after 2 records"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("a.parquet", parquet(TYPED)[:-12], "not a readable Parquet file"),
        ("a.xlsx", workbook(data=ROWS)[:-30], "not a readable xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0 old", "save it as xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_an_unreadable_file_is_refused_in_one_line(tmp_path: Path, name: str, content: str | bytes, cause: str) -> None:
    with pytest.raises(BadInput, match=cause) as caught:
        read_file(saved(tmp_path, content, name))
    assert "\n" not in str(caught.value)


def test_files_that_unpack_without_end_are_refused(tmp_path: Path) -> None:
    with pytest.raises(TooLarge, match="500 times"):
        read_file(saved(tmp_path, gzip.compress(CLEAN.encode()) + gzip.compress(b"0" * 2**22) * 200, "a.csv.gz"))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 40_000_000)
    with pytest.raises(TooLarge, match="500 times"):
        read_file(tmp_path / "a.xlsx")


def test_an_origin_is_text_even_if_the_file_name_is_not(tmp_path: Path) -> None:
    (reject,) = read_file(saved(tmp_path, CLEAN + "broken\n", os.fsdecode(b"\xc3\xc5.csv"))).rejects
    assert reject.origin.encode().endswith(b".csv line 5")


def test_explaining_a_file_shows_its_form_and_columns(tmp_path: Path) -> None:
    path = saved(tmp_path, "门架\nPoint ID;Time;Fee\n".encode("gbk"))
    assert parser().explain_file(path) == {
        "file": "CSV",
        "encoding": "gb18030",
        "separator": ";",
        "first_record_line": 3,
        "formats": [
            {"format": "gantrycast read", "fields": {"point_id": "Point ID", "time": "Time"}, "ignored": ["Fee"]}
        ],
    }
    assert parser().explain_file(saved(tmp_path, JSON_LINES, "a.jsonl"))["file"] == "JSON Lines"


def test_a_folder_gives_its_data_files_in_order(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    (tmp_path / "a").mkdir()
    for name in ("b.CSV", "a/z.jsonl.gz", ".hidden.csv", "~$open.xlsx", "notes.txt"):
        saved(tmp_path, "", name)
    assert expand([tmp_path, tmp_path / "b.CSV"]) == [tmp_path / "a/z.jsonl.gz", tmp_path / "b.CSV"]
    assert "notes.txt" in caplog.text


def test_a_missing_file_or_an_empty_folder_is_named(tmp_path: Path) -> None:
    with pytest.raises(BadInput, match=r"gone\.csv does not exist"):
        expand([tmp_path / "gone.csv"])
    with pytest.raises(BadInput, match="holds no data files"):
        expand([tmp_path])
