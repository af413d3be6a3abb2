import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import BadInput, TooLarge
from app.feed.limits import MAX_REQUEST_BYTES, MAX_REQUEST_RECORDS
from app.feed.mapping import READ_FIELDS
from app.feed.read import READ_SCHEMA, Reject
from tests.feed.samples import EXIT, OWN, PLATE_READ, TRANSACTION, encoded, messages, one_read, parser, reason

LINE = encoded(OWN)


@pytest.mark.parametrize(
    "message",
    [
        [OWN, 7, OWN],
        {"code": 0, "body": {"data": [OWN, 7, OWN]}},
        {"body": {"data": json.dumps([OWN, 7, OWN])}},
        LINE + b"\r\n{broken\n\n" + LINE + b"\n",
        json.dumps([OWN, 7, OWN], indent=2).encode("utf-16"),
        [OWN | {"lane": float("nan")}, 7, OWN],
    ],
)
def test_a_message_may_hold_many_records_and_one_bad_one_costs_only_itself(message: object) -> None:
    batch = messages(message, envelope="body.data")
    assert batch.reads["place"].to_list() == ["etc/3/0/1", "etc/3/0/3"]
    assert [(r.place, r.origin) for r in batch.rejects] == [("etc/3/0/2", "etc partition 3 offset 0 record 2")]


@pytest.mark.parametrize(
    "message", [json.dumps(OWN, indent=1).encode(), b"\xef\xbb\xbf" + LINE, LINE + b"\n", LINE + b"\0"]
)
def test_one_record_may_be_indented_marked_or_terminated(message: bytes) -> None:
    assert one_read(message) == one_read(OWN)


def test_a_bad_message_is_kept_with_its_bytes_and_origin() -> None:
    batch = parser().messages([None, b"[" * 60_000, LINE], "etc", [1, 2, 2], [10, 20, 21])
    assert batch.rejects[0] == Reject(b"", "the message is empty", "etc partition 1 offset 10", "etc/1/10")
    assert (batch.rejects[1].raw, batch.reads["place"].to_list()) == (b"[" * 60_000, ["etc/2/21"])


def test_no_depth_of_nesting_stops_a_batch() -> None:
    depths = range(700, 1100)
    batch = messages(*(LINE[:-1] + b', "lane": ' + b"[" * depth + b"]" * depth + b"}" for depth in depths))
    assert len(batch.rejects) == len(depths)


def test_no_messages_give_an_empty_batch() -> None:
    assert messages().reads.schema == READ_SCHEMA


@pytest.mark.parametrize(
    ("message", "option", "value"),
    [
        ({"data": [TRANSACTION, EXIT]}, "envelope", "data"),
        ({"data": [TRANSACTION] * 300}, "envelope", "data"),
        (json.dumps(TRANSACTION, ensure_ascii=False).encode("gbk"), "encoding", "gbk"),
        ({"at": OWN["time"], "point_id": "G1"}, "fields", {"time": "at"}),
        (OWN | {"time": "01/02/2024 08:00"}, "date_order", "day-first"),
    ],
    ids=["envelope", "large envelope", "encoding", "fields", "date order"],
)
def test_a_reject_names_its_option_and_retries_as_if_that_had_been_set(
    message: object, option: str, value: object
) -> None:
    assert f"`{option}`" in reason(message)
    rejects = messages(message).rejects
    assert parser().retry(rejects)[0].rejects == rejects
    (retried,) = parser(**{option: value}).retry(rejects)
    assert retried.reads.height and not retried.rejects
    assert retried.reads.equals(messages(message, **{option: value}).reads)


@pytest.mark.parametrize("body", [encoded([OWN, {}, OWN]), LINE + b"\n{}\n" + LINE, LINE + b"\n\xff\n" + LINE])
def test_a_request_numbers_its_records(body: bytes) -> None:
    batch = parser().body(body, "POST")
    assert batch.reads["place"].to_list() == ["1", "3"]
    assert [(reject.place, reject.origin) for reject in batch.rejects] == [("2", "POST record 2")]


@pytest.mark.parametrize("body", [b"", b"time,point_id", b"[" + LINE, b"[\n" + LINE + b",\n" + LINE + b"\n"])
def test_a_request_whose_records_cannot_be_told_apart_is_refused(body: bytes) -> None:
    with pytest.raises(BadInput, match="the request is not valid JSON"):
        parser().body(body, "POST")


def test_oversized_requests_are_refused_at_the_stated_limits() -> None:
    with pytest.raises(TooLarge, match="16 MiB"):
        parser().body(b" " * (MAX_REQUEST_BYTES + 1), "POST")
    with pytest.raises(TooLarge, match="200,000 records"):
        parser().body(encoded([1] * (MAX_REQUEST_RECORDS + 1)), "POST")


def test_explaining_shows_which_field_feeds_which() -> None:
    assert parser().explain_messages([encoded(PLATE_READ | {"vehicleSpeed": 90}), None]) == {
        "formats": [
            {
                "format": "mainland plate read",
                "fields": {
                    "vehicle_id": "vehiclePlate",
                    "point_id": "gantryId",
                    "lane": "laneNum",
                    "record_id": "picId",
                    "time": "picTime",
                },
                "ignored": ["vehicleSpeed"],
            }
        ]
    }


def test_threads_can_share_a_parser() -> None:
    shared = parser()
    bodies = [encoded([TRANSACTION | {f"note{n}": n}, OWN | {"trip_id": n}]) for n in range(20)]
    with ThreadPoolExecutor(4) as pool:
        trips = pool.map(lambda body: shared.body(body, "POST").reads["trip_id"][1], bodies)
    assert list(trips) == list(map(str, range(20)))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None), max_size=8)
CHANGES = st.dictionaries(
    st.sampled_from([*READ_FIELDS, *TRANSACTION]), SCALARS | st.lists(SCALARS, max_size=2), max_size=3
)
RECORDS = st.builds(lambda record, change: record | change, st.sampled_from([OWN, TRANSACTION, EXIT]), CHANGES)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(RECORDS | st.binary(max_size=20).map(lambda data: b"{" + data.replace(b"\n", b"")), min_size=1, max_size=5)
)
def test_every_record_is_one_clean_read_or_one_reject_whatever_its_batch(records: list[object]) -> None:
    together = messages(*records)
    places = together.reads["place"].to_list() + [reject.place for reject in together.rejects]
    assert sorted(places) == [f"etc/3/{offset}" for offset in range(len(records))]
    texts = [text for row in together.reads.select(pl.col(pl.String)).rows() for text in row if text is not None]
    assert all(text and text == text.strip() and min(text) >= " " for text in texts)
    assert all(reject.reason.isprintable() for reject in together.rejects)

    alone = [parser().messages([encoded(record)], "etc", [3], [at]) for at, record in enumerate(records)]
    assert pl.concat([batch.reads for batch in alone]).equals(together.reads)
    assert [reject for batch in alone for reject in batch.rejects] == together.rejects
