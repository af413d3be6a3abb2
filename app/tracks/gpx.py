"""The track points of a GPX file, a block at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.parsers import expat

import polars as pl

from app.errors import BadInput, TooLarge
from app.feed.columns import Batch
from app.feed.limits import MAX_RECORD_BYTES
from app.feed.text import open_text
from app.tracks.limits import MAX_GPX_BYTES, MAX_GPX_DEPTH, MAX_GPX_TAG_BYTES

_SCHEMA = dict.fromkeys(("track_id", "time", "lon", "lat"), pl.String)


def gpx_batches(path: Path, encoding: str, stem: str, taken: set[str]) -> Iterator[Batch]:
    """A track goes by its name, else by the file's. Devices reuse names, so one that is `taken` gets a number."""
    reader, size = _Reader(path, stem, taken), 0
    with open_text(path, encoding) as stream:
        block = stream.read(MAX_GPX_TAG_BYTES).lstrip()
        while block:
            data = block.encode(errors="replace")
            size += len(data)
            if size > MAX_GPX_BYTES:
                raise TooLarge(f"{path} is larger than the limit for GPX of {MAX_GPX_BYTES >> 20} MiB; split it")
            block = stream.read(MAX_GPX_TAG_BYTES)
            try:
                reader.parser.Parse(data, not block)
            except expat.ExpatError as error:
                raise BadInput(f"{path} is not valid GPX: {error}") from None
            if size - reader.parser.CurrentByteIndex > MAX_GPX_TAG_BYTES:
                raise TooLarge(f"{path} has a tag or comment larger than the limit of {MAX_GPX_TAG_BYTES >> 20} MiB")
            yield Batch(pl.DataFrame(reader.rows, _SCHEMA, orient="row"), partial(_origin, path, reader.lines))
            reader.rows, reader.lines = [], []


def _origin(path: Path, lines: list[int], index: int) -> str:
    return f"{path} line {lines[index]}"


class _Reader:
    def __init__(self, path: Path, stem: str, taken: set[str]) -> None:
        self.rows: list[tuple[str | None, ...]] = []
        self.lines: list[int] = []
        self._path, self._stem, self._taken = path, stem, taken
        self._open: list[str] = []
        self._point: dict[str, str] = {}
        self._text = self._name = self._track = ""
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler, self.parser.StartDoctypeDeclHandler = self._characters, self._doctype

    def _doctype(self, *_: object) -> None:
        raise BadInput(f"{self._path} declares a document type or entities, which GPX does not have")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name, self._text = name.rpartition(":")[2], ""
        if not self._open and name != "gpx":
            raise BadInput(f"{self._path} is XML but not GPX")
        if len(self._open) == MAX_GPX_DEPTH:
            raise TooLarge(f"{self._path} is nested deeper than the limit of {MAX_GPX_DEPTH}")
        self._open.append(name)
        if name in ("trk", "rte"):
            self._name = self._track = ""
        elif name in ("trkpt", "rtept"):
            self._point = attributes

    def _characters(self, text: str) -> None:
        self._text = (self._text + text)[:MAX_RECORD_BYTES]

    def _end(self, _: str) -> None:
        match self._open[-2:]:
            case ["trk" | "rte", "name"]:
                self._name = self._text.strip()
            case ["trkpt" | "rtept", "time"]:
                time = self._text.strip()
                self._point["time"] = time if time.endswith("Z") or {"+", "-"} & set(time[10:]) else time + "Z"
            case [_, "trkpt" | "rtept"]:
                self._track = self._track or self._unused(self._name or self._stem)
                self.rows.append((self._track, *map(self._point.get, ("time", "lon", "lat"))))
                self.lines.append(self.parser.CurrentLineNumber)
        self._open.pop()

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name = f"{name}-{len(self._taken) + 1}"
        self._taken.add(name)
        return name
