"""How one site's records differ from the formats that are known out of the box."""

from datetime import datetime
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, field_validator

Kind = Literal["entry", "gantry", "exit", "camera"]
DateOrder = Literal["day-first", "month-first"]

CODED_FIELDS = (
    *("trip_id", "vehicle_id", "plate_colour", "vehicle_class", "kind", "point_id"),
    *("medium", "lane", "record_id", "tag_id"),
)
READ_FIELDS = (*CODED_FIELDS, "time", "extra")
REGISTRY_FIELDS = ("name", "lat", "lon", "virtual", "opposite_id", "length_m", "from_id", "to_id")


class Mapping(BaseModel):
    """One `[feeds.NAME]` table of the settings file."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    fields: dict[str, str] = {}  # our field -> their column; "" leaves the field empty
    codes: dict[str, dict[str, str]] = {}  # our field -> their code -> ours; "" means unknown
    kind: Kind | None = None  # the kind of every record
    envelope: str | None = None  # dotted path to the records inside a JSON object
    extra: tuple[str, ...] = ()  # their columns to keep as evidence
    date_order: DateOrder | None = None
    encoding: str | None = None
    sheet: str | None = None
    timezone: ZoneInfo | None = None  # of times without an offset, where it is not the service's
    start: datetime | None = None  # where a new consumer group starts on this topic

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        for name in fields:
            if name not in READ_FIELDS + REGISTRY_FIELDS:
                raise ValueError(f"{name!r} is not a field; write our field = their column ({', '.join(READ_FIELDS)})")
        return fields

    @field_validator("codes")
    @classmethod
    def _known_codes(cls, codes: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for name in codes:
            if name not in CODED_FIELDS:
                raise ValueError(f"{name!r} is not a field that takes codes ({', '.join(CODED_FIELDS)})")
        for kind in codes.get("kind", {}).values():
            if kind not in get_args(Kind):
                raise ValueError(f"{kind!r} is not a kind ({', '.join(get_args(Kind))})")
        return codes

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding; try utf-8, gbk or big5") from None
        return encoding
