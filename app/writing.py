"""Writing a user's file."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.errors import BadInput


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuses before the work what would fail or do harm after it."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise BadInput(f"cannot write {path}: name a file in a folder that exists")
        if any(path.resolve().is_relative_to(other) for other in taken):
            raise BadInput(f"{path} is among the inputs, or is named twice; write it elsewhere")
        taken.append(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which then takes the file's place: whole, or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            yield (draft := Path(folder, path.name))
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror or error}") from None
