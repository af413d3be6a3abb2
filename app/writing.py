"""Writing a user's file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.errors import BadInput


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which then takes the file's place: whole, or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            yield (draft := Path(folder, path.name))
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror or error}") from None
