from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.feed.samples import OWN, messages, parser, read_file, saved

HEADER = b"trip_id,point_id,time\n"
GOOD = "T1,门架1,2024-01-31 08:00:00\n".encode()


@pytest.mark.parametrize("batch_size", [1, 1000])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"T2,G1", "2 cells where the header has 3"),
        (b"T2,G1,2024-01-31 08:00:00,more", "4 cells where the header has 3"),
        (b'"T2,G1,2024-01-31 08:00:00', "quotation mark"),
        (b'"T2"x,G1,2024-01-31 08:00:00', "quotation mark"),
        (b"T2,G\xff,2024-01-31 08:00:00", "not utf-8 text"),
        (b"T2,G1,noon", "time 'noon' is not a time"),
        (b"T2," + b"G" * 70_000 + b",2024-01-31 08:00:00", "limit of 64 KiB"),
    ],
    ids=["short", "long", "open quote", "stray quote", "undecodable", "bad value", "oversized"],
)
def test_a_broken_row_is_one_reject_with_its_bytes(tmp_path: Path, line: bytes, cause: str, batch_size: int) -> None:
    path = saved(tmp_path, HEADER + GOOD + b"\n" + line + b"\n" + GOOD + GOOD.replace(b"T1", b'"T1"'))
    batch = read_file(path, batch_size)
    (reject,) = batch.rejects
    assert batch.reads["place"].to_list() == ["1", "3", "4"]
    assert (reject.raw, reject.origin, reject.place) == (line, f"{path} line 4", "2")
    assert cause in reject.reason
    assert parser().retry([reject])[0].rejects == [reject]


def test_line_numbers_count_the_breaks_inside_quotes(tmp_path: Path) -> None:
    batch = read_file(saved(tmp_path, HEADER + b'"T\n1",G1,2024-01-31 08:00\nbroken\n'))
    assert batch.reads["trip_id"].to_list() == ["T 1"]
    assert batch.rejects[0].origin.endswith("line 4")


def test_an_endless_line_is_rejected_without_being_kept_whole(tmp_path: Path) -> None:
    batch = read_file(saved(tmp_path, HEADER + GOOD + b"x" * 20_000_000 + b"\n" + GOOD))
    assert (batch.reads.height, len(batch.rejects[0].raw)) == (2, 128 * 1024)


@pytest.mark.parametrize("name", ["reads.csv", "reads.parquet", "reads.xlsx"])
def test_a_rejected_row_retries_as_if_the_mapping_had_been_there(tmp_path: Path, name: str) -> None:
    frame = pl.DataFrame({"kind": ["exit", "入口"], "point_id": "收费站;1,2", "time": "2024-01-31 08:00", "lane": 2})
    path = tmp_path / name
    if name == "reads.csv":
        path.write_bytes(frame.write_csv(separator=";").encode("gbk"))
    elif name == "reads.parquet":
        frame.with_columns(notes=pl.lit([b"\xff"])).write_parquet(path)
    else:
        frame.write_excel(path)
    codes = {"kind": {"入口": "entry"}}
    (retried,) = parser(codes=codes).retry(read_file(path).rejects)
    assert retried.reads.equals(read_file(path, codes=codes).reads.tail(1))


def test_an_undecodable_row_retries_with_its_encoding(tmp_path: Path) -> None:
    rejects = read_file(saved(tmp_path, HEADER + GOOD * 3 + GOOD.decode().encode("gbk"))).rejects
    assert parser(encoding="gbk").retry(rejects)[0].reads.select("point_id", "place").rows() == [("门架1", "4")]


def test_rejects_of_many_sources_are_answered_each_in_its_turn(tmp_path: Path) -> None:
    rows = read_file(
        saved(tmp_path, HEADER + GOOD * 2 + b"T2,G1\nT3,G1,01/02/2024 08:00\nT4,G1,2024-01-31 08:00")
    ).rejects
    wrapped = messages({"data": []}, {"data": [OWN, 7, OWN]}, b"{").rejects
    batches = parser(envelope="data", date_order="day-first").retry([rows[0], *wrapped, rows[1]])
    assert [(batch.reads["place"].to_list(), [reject.place for reject in batch.rejects]) for batch in batches] == [
        ([], ["3"]),
        ([], []),
        (["etc/3/1/1", "etc/3/1/3"], ["etc/3/1/2"]),
        ([], ["etc/3/2"]),
        (["4"], []),
    ]


PIECES = st.sampled_from([b",", b'"', b"x", b"\xff", b"\0", b"\x1f", b" ", b"2024-01-31 08:00"])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.lists(PIECES, max_size=6).map(lambda pieces: b"T" + b"".join(pieces)), max_size=4), st.integers(1, 4)
)
def test_no_line_is_lost_whatever_the_batch_size(
    tmp_path_factory: pytest.TempPathFactory, lines: list[bytes], batch_size: int
) -> None:
    path = saved(tmp_path_factory.getbasetemp(), HEADER + b"".join(line + b"\n" + GOOD for line in lines), "noise.csv")
    whole, pieces = read_file(path, encoding="utf-8"), read_file(path, batch_size, encoding="utf-8")
    assert (pieces.reads.rows(), pieces.rejects) == (whole.reads.rows(), whole.rejects)
    swallowed = sum(text.count("门架1") for text in whole.reads["point_id"] if text != "门架1")
    assert whole.reads.height + 2 * swallowed + sum(r.raw.count(b"\n") + 1 for r in whole.rejects) == 2 * len(lines)
