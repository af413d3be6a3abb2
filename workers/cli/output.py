"""Tables for people and JSON Lines for programs, on standard output; everything else on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

PIPE_WIDTH = 240
PROSE_WIDTH = 24  # sentences are not wrapped to less
COLUMN_GAP = 3

Row = Mapping[str, Any]


def print_json(rows: Iterable[object]) -> None:
    import msgspec

    encoder, remaining = msgspec.json.Encoder(), iter(rows)
    while some := list(islice(remaining, 1000)):
        sys.stdout.buffer.write(encoder.encode_lines(some))
    sys.stdout.buffer.flush()


def print_rows(rows: Iterable[Row], as_json: bool, columns: Sequence[str] = (), empty: str = "Nothing found.") -> None:
    if as_json:
        print_json(rows)
    elif listed := list(rows):
        names = columns or list(listed[0])
        _print_table([name.replace("_", " ") for name in names], [[row.get(name) for name in names] for row in listed])
    else:
        say(empty)


def print_object(fields: Row, as_json: bool) -> None:
    if as_json:
        print_json([fields])
    else:
        _print_table(None, [[name.replace("_", " "), value] for name, value in fields.items()])


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """A line that changes as the work goes on, shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(first)) as status:
        yield lambda message: status.update(Text(message))


def plain(text: str) -> str:
    """A feed's text must not steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.2f}" if abs(value) < 10 else f"{value:,.1f}"
        case int():
            return f"{value:,}"
        case Mapping():
            return "\n".join(f"{_cell(name)}: {_cell(item).replace(chr(10), ', ')}" for name, item in value.items())
        case list() | tuple():
            return ("\n" if any(isinstance(item, Mapping) for item in value) else " ").join(map(_cell, value))
    return "\n".join(map(plain, str(value).split("\n")))


def _print_table(header: Sequence[str] | None, rows: list[list[object]]) -> None:
    """Where a terminal is too narrow to keep ids whole, each row becomes a block of names and values."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH)
    cells = [[_cell(value) for value in row] for row in rows]
    columns = [Column(name, overflow="fold") for name in header or ["", ""]]
    if header and sys.stdout.isatty():
        for column, name, *texts in zip(columns, header, *cells, strict=True):
            column.min_width = _least_width([*name.split(), *texts])
        if sum((column.min_width or 0) + COLUMN_GAP for column in columns) - 1 > console.width:
            fields: list[list[object]] = []
            for row in cells:
                fields += [[name, text] for name, text in zip([*header, ""], [*row, ""], strict=True)]
            _print_table(None, fields[:-1])
            return
    table = Table(*columns, box=box.SIMPLE_HEAD, show_header=header is not None, show_edge=False)
    for row in cells:
        table.add_row(*map(Text, row))
    console.print(table)


def _least_width(texts: list[str]) -> int:
    from rich.cells import cell_len

    longest_word = max((cell_len(word) for text in texts for word in text.split()), default=0)
    longest_line = max((cell_len(line) for text in texts for line in text.splitlines()), default=0)
    return max(longest_word, min(longest_line, PROSE_WIDTH))
