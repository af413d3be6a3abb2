"""Bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import charset_normalizer

from app.errors import BadInput
from app.feed.files import open_bytes
from app.feed.limits import MAX_REQUEST_BYTES
from app.feed.values import SET_ENCODING

_BLOCK = 1 << 20
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "big5": "cp950"}
_CANDIDATES = ("utf-8", "gb18030", "cp950")
_TOLL_WORDS = re.compile(
    "[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼默][A-Z][A-Z0-9]{4}"
    "|[门門]架|收[费費]|[客货貨型][车車]|[国國]道|交流道"
)


def declared_encoding(start: bytes, chosen: str | None) -> str | None:
    """The encoding that a byte-order mark or else the operator names."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    name = codecs.lookup(chosen).name if chosen else None
    return _SUPERSETS.get(name, name) if name else None


def file_encoding(path: Path, chosen: str | None) -> str:
    with open_bytes(path) as stream:
        block = stream.read(_BLOCK)
        if declared := declared_encoding(block, chosen):
            return declared
        while block and block.isascii():
            block = stream.read(_BLOCK)
        lines = [line for line in (block + stream.readline(_BLOCK)).splitlines() if not line.isascii()][:500]
    sample = b"\n".join(lines)[:_BLOCK]
    # Records hold too little Chinese for statistics, and 鲁 in GBK is even valid UTF-8, so plates and toll words lead.
    words = {name: len(_TOLL_WORDS.findall(sample.decode(name, "replace"))) for name in _CANDIDATES}
    if any(words.values()):
        return max(words, key=words.__getitem__)
    if sum(decodes(line, "utf-8") for line in lines) * 2 >= len(lines):
        return "utf-8"
    best = charset_normalizer.from_bytes(sample, cp_isolation=list(_CANDIDATES), threshold=1.0).best()
    if best and best.encoding == "cp950" and decodes(sample, "gb2312"):
        raise BadInput(f"{path} has too little Chinese text to tell GBK from Big5; {SET_ENCODING}")
    return best.encoding if best else "utf-8"


def decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def to_utf8(data: bytes, chosen: str | None) -> bytes:
    """A message or request in UTF-8. One that is not in its declared encoding stays as it came."""
    encoding = declared_encoding(data, chosen)
    try:
        return data.decode(encoding).encode() if encoding else data
    except UnicodeError:
        return data.removeprefix(codecs.BOM_UTF8)


def line_bytes(line: str, encoding: str) -> bytes:
    """A line in UTF-8, or as it was in the file if it could not be decoded."""
    try:
        return line.encode()
    except UnicodeEncodeError:
        return line.encode(encoding.removesuffix("-sig"), "surrogateescape")


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Any line end reads as a newline, and bytes that cannot be decoded as lone surrogates."""
    errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding, errors) as text:
        yield text


def line_blocks(stream: TextIO, size: int) -> Iterator[list[str]]:
    """At most `size` lines at a time, and fewer if they are long. The end of an overlong line is dropped."""
    lines: list[str] = []
    unfinished, held = "", 0
    while block := stream.read(_BLOCK):
        first, *others = block.split("\n")
        if len(unfinished) <= MAX_REQUEST_BYTES:
            unfinished += first
        if others:
            lines += [unfinished, *others[:-1]]
            unfinished = others[-1]
        held += len(block)
        while len(lines) >= size or (lines and held >= MAX_REQUEST_BYTES):
            yield lines[:size]
            lines, held = lines[size:], 0
    if unfinished:
        lines.append(unfinished)
    if lines:
        yield lines
