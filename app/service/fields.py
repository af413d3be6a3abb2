"""Text that users give in queries and requests."""

from typing import Annotated

from pydantic import StringConstraints

WITHOUT_NUL = r"^[^\x00]*$"  # Postgres cannot hold one
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=WITHOUT_NUL)]
Text = Annotated[str, StringConstraints(max_length=2000, pattern=WITHOUT_NUL)]
