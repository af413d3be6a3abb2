"""Saved families and exports on disk."""

from pathlib import Path

import msgspec

from app import writing
from app.errors import BadInput
from app.feed.files import open_bytes, read_errors
from app.feed.text import to_utf8
from app.service.corridors.export import families_csv, families_geojson, runs_csv
from app.service.corridors.views import Corridors
from app.tracks.corridors.saved import MAX_SAVED_BYTES, FamilySet, decode_families, encode_families


def load_families(path: Path) -> FamilySet:
    with read_errors(path), open_bytes(path) as stream:
        return decode_families(to_utf8(stream.read(MAX_SAVED_BYTES + 1), None), str(path))


def check_outputs(out: list[Path], out_runs: Path | None, saved: Path | None, inputs: list[Path]) -> None:
    """Refuses before the work what would fail or do harm after it."""
    for path in out:
        if path.suffix.lower() not in (".csv", ".geojson", ".json"):
            raise BadInput(f"families are written as .csv or .geojson, not as {path.name}")
    writing.check_outputs([*out, out_runs, saved], inputs)


def write_outputs(found: Corridors, out: list[Path], out_runs: Path | None, saved: Path | None) -> None:
    for path in out:
        is_csv = path.suffix.lower() == ".csv"
        _replace(
            path, families_csv(found.families) if is_csv else msgspec.json.encode(families_geojson(found.families))
        )
    if out_runs:
        _replace(out_runs, runs_csv(found.runs))
    if saved:
        _replace(saved, encode_families(found.saved))


def _replace(path: Path, data: bytes) -> None:
    with writing.replacing(path) as draft:
        draft.write_bytes(data)
