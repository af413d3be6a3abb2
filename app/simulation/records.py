"""Reads as the records that a mainland province's systems send."""

import json

import polars as pl

from app.feed.read import CAMERA, ENTRY, EXIT, GANTRY
from app.simulation.codes import beijing_text, entry_terminal_of, entry_time_of
from app.simulation.province import Province

TOPICS = {GANTRY: "gantry", ENTRY: "entry", EXIT: "exit", CAMERA: "plate"}
UNKNOWN_PLATES = ("默A00000_9", "默A00000", "默A00000_7", "0", "999999999")
PLACEHOLDER_PASS_ID = "0" * 36
ENTRY_ELSEWHERE_HEX = "32010101"

_READS_AT_ONCE = 50_000  # keeps the columns being spelled in the processor's cache
_FEES = ("payFee", "fee", "discountFee", "transFee", "balanceBefore", "balanceAfter", "feeMileage", "vehicleClass")
PADDING: dict[str, int | str] = dict.fromkeys(_FEES, 0) | {
    f"spare{number}": number if number % 2 else f"{number:08X}" for number in range(1, 179)
}


def mainland_records(province: Province, reads: pl.DataFrame, full: bool = False) -> pl.DataFrame:
    """One record for each of a simulator's reads, in their order: topic, key, value (JSON) and arrival.

    `full` pads gantry transactions to 200 fields, as real ones have.
    """
    slices = reads.iter_slices(_READS_AT_ONCE) if len(reads) else [reads]
    return pl.concat(_records(province, part, full) for part in slices)


def _records(province: Province, reads: pl.DataFrame, full: bool) -> pl.DataFrame:
    value = pl.struct(pl.exclude("row")).struct.json_encode()
    padded = value.str.strip_suffix("}") + "," + json.dumps(PADDING, separators=(",", ":"))[1:]
    values = pl.concat(
        table.select("row", value=padded if full and topic == "gantry" else value)
        for topic, table in mainland_tables(province, reads).items()
    )
    return reads.select(
        topic=pl.col("kind").replace_strict(TOPICS, return_dtype=pl.String),
        key="point_id",
        value=values["value"].gather(values["row"].arg_sort()),
        arrival="arrival",
    )


def mainland_tables(province: Province, reads: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each topic's records with a column for each field, and `row`, the position of the read."""
    trip_id, point = pl.col("trip_id"), pl.col("point_id")
    pass_id = trip_id.fill_null(PLACEHOLDER_PASS_ID)
    time = beijing_text(pl.col("time"), "%Y-%m-%dT%H:%M:%S")
    second = pl.col("time").dt.epoch("s")
    plate = pl.col("vehicle_id").fill_null(pl.lit(pl.Series(UNKNOWN_PLATES)).gather(second % len(UNKNOWN_PLATES)))
    vehicle_type, lane = pl.col("vehicle_class").cast(pl.Int32), pl.col("lane").cast(pl.Int32)
    media_type = pl.when(pl.col("medium") == "OBU").then(1).otherwise(2)

    def of_gantry(column: str) -> pl.Expr:
        return point.replace_strict(province.gantries["point_id"], province.gantries[column])

    def of_entry(column: str) -> pl.Expr:
        return pl.lit(province.stations[column]).gather(entry_terminal_of(trip_id), null_on_oob=True)

    fields: dict[int, dict[str, pl.Expr]] = {
        GANTRY: {
            "tradeId": pl.col("record_id"),
            "gantryId": point,
            "gantryHex": of_gantry("hex"),
            "gantryHexOpposite": of_gantry("opposite_hex"),
            "transTime": time,
            "passId": pass_id,
            "vehiclePlate": plate,
            "vehicleType": vehicle_type,
            "mediaType": media_type,
            "obuSn": pl.col("tag_id"),
            "enTollStationHex": pl.when(trip_id.is_not_null()).then(of_entry("hex").fill_null(ENTRY_ELSEWHERE_HEX)),
            "enTime": entry_time_of(trip_id),
            "tradeResult": pl.lit(0),
            "laneNum": lane,
        },
        ENTRY: {
            "passId": pass_id,
            "enTime": time,
            "enTollStationId": point,
            "enVehicleId": plate,
            "enVehicleType": vehicle_type,
            "mediaType": media_type,
        },
        EXIT: {
            "passId": pass_id,
            "exTime": time,
            "exTollStationId": point,
            "exVehicleId": plate,
            "exVehicleType": vehicle_type,
            "enTime": entry_time_of(trip_id),
            "enTollStationId": of_entry("point_id"),
            "enVehicleId": plate,
            "enVehicleType": vehicle_type,
            "mediaType": media_type,
        },
        CAMERA: {
            "picId": pl.col("record_id"),
            "gantryId": point,
            "picTime": time,
            "vehiclePlate": plate,
            "vehicleSpeed": 115 - 15 * lane + second % 15,
            "laneNum": lane,
        },
    }
    rows = reads.with_row_index("row")
    return {topic: rows.filter(pl.col("kind") == kind).select("row", **fields[kind]) for kind, topic in TOPICS.items()}
