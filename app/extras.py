"""The optional parts of an install."""

from importlib.util import find_spec
from typing import Literal

from app.errors import GantrycastError

Extra = Literal["travel", "gps", "link"]
_GPS = ("numba", "osmium", "pyproj", "shapely")
MODULES: dict[Extra, tuple[str, ...]] = {
    "travel": ("statsmodels",),
    "gps": _GPS,
    "link": (*_GPS, "safetensors", "torch"),
}


class NotInstalled(GantrycastError):
    code = "not_installed"


def require(extra: Extra) -> None:
    """Call it before importing what needs the extra."""
    if not all(map(find_spec, MODULES[extra])):
        raise NotInstalled(f"this needs the {extra} extra: run pip install '.[{extra}]' in a clone of Gantrycast")
