"""Invented records, and short ways to parse them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.read import READ_SCHEMA, Batch

BEIJING = ZoneInfo("Asia/Shanghai")
PASS_ID = "013401234567890123456720240131080000"
EIGHT = datetime(2024, 1, 31, 8, tzinfo=BEIJING)

OWN = {"trip_id": "T1", "vehicle_id": "V1", "point_id": "G1", "time": "2024-01-31 08:00:00"}
ENTRY = {
    "passId": PASS_ID,
    "enTime": "2024-01-31T07:40:00",
    "enTollStationId": "G0099340010010",
    "enVehicleId": "皖A0T001_0",
    "enVehicleType": 1,
    "mediaType": 2,
}
TRANSACTION = {
    "tradeId": "TR0001",
    "gantryId": "G009934001000110010",
    "gantryHex": "3E0101",
    "transTime": "2024-01-31T08:00:00",
    "passId": PASS_ID,
    "vehiclePlate": "皖A0T001_0",
    "vehicleType": 11,
    "vehicleClass": 21,
    "mediaType": 1,
    "obuSn": "3401000000000001",
    "enTime": "2024-01-31T07:40:00",
    "tradeResult": 1,
}
PLATE_READ = {
    "picId": "PIC0001",
    "gantryId": "G009934001000110010",
    "picTime": "2024-01-31 08:00:00.250",
    "vehiclePlate": "皖A0T001_0",
    "laneNum": 2,
}
EXIT = ENTRY | {
    "exTime": "2024-01-31T08:30:00",
    "exTollStationId": "G0099340010020",
    "exVehicleId": "皖A0T001_0",
    "exVehicleType": 2,
}


def parser(**options: Any) -> Parser:
    return Parser(Mapping(**options), BEIJING)


def encoded(record: object) -> bytes:
    return record if isinstance(record, bytes) else json.dumps(record).encode()


def messages(*records: object, **options: Any) -> Batch:
    return parser(**options).messages(list(map(encoded, records)), "etc", [3] * len(records), range(len(records)))


def one_read(record: object, **options: Any) -> dict[str, Any]:
    batch = messages(record, **options)
    assert (batch.rejects, batch.reads.height, batch.reads.schema) == ([], 1, READ_SCHEMA)
    return batch.reads.row(0, named=True)


def reason(record: object, **options: Any) -> str:
    batch = messages(record, **options)
    assert (len(batch.rejects), batch.reads.height) == (1, 0)
    return batch.rejects[0].reason


def read_file(path: Path, batch_size: int = 50_000, **options: Any) -> Batch:
    batches = list(parser(**options).file(path, batch_size))
    reads = pl.concat([READ_SCHEMA.to_frame(), *(batch.reads for batch in batches)])
    return Batch(reads, [reject for batch in batches for reject in batch.rejects])


def saved(folder: Path, content: str | bytes, name: str = "reads.csv") -> Path:
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
