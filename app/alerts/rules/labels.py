"""A plate or tag that changes within a trip, and a class below the one otherwise seen."""

import re
from collections.abc import Iterator

import polars as pl

from app.alerts.alert import Finding
from app.alerts.scene import Read, Scene
from app.alerts.tuning import HIGH, LOW, MEDIUM, Tuning, VehicleKind
from app.feed.read import CAMERA
from app.trips.identity import plate

AGREEING = 2 / 3  # of the earlier trips
_REAL_PLATE = re.compile("[\u4e00-\u9fff]")


def changed_labels(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    for trip, all_reads in scene.reads_of(scene.trips["mixed"].arg_true().to_list()).items():
        reads = [read for read in all_reads if read["kind"] != CAMERA]
        plates, tags, classes = (
            [read for read in reads if read[name]] for name in ("vehicle_id", "tag_id", "vehicle_class")
        )
        other_plates = [read for read in plates if _differ(plates[0]["vehicle_id"], read["vehicle_id"], tuning)]
        other_tags = [read for read in tags if read["tag_id"] != tags[0]["tag_id"]]
        if other_plates:
            yield _change(trip, "plate_changed", "plate", "vehicle_id", plates[0], other_plates)
        if other_tags:
            yield _change(trip, "tag_changed", "tag", "tag_id", tags[0], other_tags)
        if classes:
            charged = classes[-1]["vehicle_class"]
            higher = [read for read in classes if _is_below(charged, read["vehicle_class"], tuning)]
            if higher:
                since = classes[classes.index(higher[-1]) + 1]
                basis = f"at {len(higher)} of this trip's reads"
                yield _lowered(
                    trip, charged, higher[0]["vehicle_class"], basis, len(higher), since["time"], since["point_id"]
                )


def lowered_class(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    seen, charged_as = pl.col("earlier_classes").list, pl.col("vehicle_class")
    others = scene.trips.with_row_index("trip").filter(
        (seen.first() != charged_as) | (seen.n_unique() > 1), charged_as.is_not_null()
    )
    first_point = pl.coalesce("entry_id", pl.col("gantries").list.first())
    for trip, charged, earlier, started, point in others.select(
        "trip", "vehicle_class", "earlier_classes", "started", first_point
    ).iter_rows():
        higher = [one for one in earlier if _is_below(charged, one, tuning)]
        if len(higher) >= max(AGREEING * len(earlier), tuning.class_earlier_trips):
            basis = f"on {len(higher)} of its last {len(earlier)} trips" if earlier[1:] else "on its last trip"
            yield _lowered(trip, charged, max(higher, key=higher.count), basis, len(higher), started, point)


def is_heavy(toll_class: str, tuning: Tuning) -> bool:
    return any(_is_below(lightest, toll_class, tuning) for lightest in (*tuning.class_order[:1], "1"))


def _change(trip: int, kind: VehicleKind, what: str, field: str, first: Read, others: list[Read]) -> Finding:
    was, read = first[field], others[0]
    reason = f"Its {what} changed from {was} to {read[field]} within the trip"
    return Finding(
        trip, kind, HIGH, read["time"], read["point_id"], len(others), reason, {"from": was, "to": read[field]}
    )


def _lowered(trip: int, charged: str, usual: str, basis: str, times: int, time: int, point: str | None) -> Finding:
    reason = f"Charged as class {charged}, but it was class {usual} {basis}"
    facts = {"charged": charged, "otherwise": usual}
    return Finding(trip, "class_lowered", MEDIUM if times > 1 else LOW, time, point, times, reason, facts, (usual,))


def _differ(one: str, other: str, tuning: Tuning) -> bool:
    """A real plate may be misread in a character; a pseudonym is exact."""
    one, other = plate(one), plate(other)
    if len(one) != len(other) or not _REAL_PLATE.search(one):
        return one != other
    return sum(a != b for a, b in zip(one, other, strict=True)) > tuning.plate_misread_characters


def _is_below(charged: str, other: str, tuning: Tuning) -> bool:
    """By the operator's order, or else by a numeric code's last digit, which is the mainland's toll band."""
    if charged in tuning.class_order and other in tuning.class_order:
        return tuning.class_order.index(charged) < tuning.class_order.index(other)
    return charged.isdecimal() and other.isdecimal() and charged[-1] < other[-1]
