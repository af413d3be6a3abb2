"""Opens any file that holds tables."""

from collections.abc import Callable, Generator, Iterable
from pathlib import Path

from app.errors import BadInput
from app.feed.delimited import read_delimited
from app.feed.files import file_form
from app.feed.mapping import Mapping
from app.feed.parquet import read_parquet
from app.feed.rows import FindHeader, Table, named_row
from app.feed.text import file_encoding
from app.feed.workbook import read_workbook


def read_tables(
    path: Path, mapping: Mapping, find: FindHeader, lack: Callable[[tuple[str, ...]], str], size: int
) -> Generator[Table]:
    """The tables that `find` recognises. If there is none, `lack` says what the likeliest header is missing."""
    form = file_form(path)
    candidates: Iterable[Table | list[str]]
    if form == "parquet":
        candidates = read_parquet(path, find, size)
    elif form == "xlsx":
        candidates = read_workbook(path, mapping.sheet, find, size)
    else:
        candidates = [read_delimited(path, file_encoding(path, mapping.encoding), find, size)]
    found = False
    likeliest: tuple[str, ...] = ()
    for candidate in candidates:
        if isinstance(candidate, Table):
            found = True
            yield candidate
        else:
            likeliest = max(likeliest, named_row(candidate), key=len)
    if not found and not likeliest:
        raise BadInput(f"{path} is empty")
    if not found:
        names = ", ".join(likeliest)
        raise BadInput(f"{path} {lack(likeliest)}; its columns seem to be {names[:200]!r}")
