"""Errors that a user can act on. The CLI prints them as one line; the API sends them in its error schema."""


class GantrycastError(Exception):
    """The message names the cause; `code` is the stable name that scripts test."""

    code = "error"


class BadInput(GantrycastError):
    code = "bad_input"


class TooLarge(GantrycastError):
    code = "too_large"


class NotFound(GantrycastError):
    code = "not_found"


class Unavailable(GantrycastError):
    """A server cannot be reached. Trying again later may work."""

    code = "unavailable"
