"""From what people call a gantry, a station or a segment to the layout's numbers."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from app.errors import GantrycastError
from app.travel.layout import Layout

MOST_NAMED = 5
_STRETCH = re.compile(r"\S+ (.+)→(.+)")  # a gantry of Taiwan's list: its road, and the interchanges on either side


class UnknownPoint(GantrycastError):
    code = "unknown_point"


class AmbiguousPoint(GantrycastError):
    code = "ambiguous_point"


class Places:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._nodes: dict[str, list[int]] = defaultdict(list)
        self._roads: dict[str, list[int]] = defaultdict(list)
        self._called: dict[str, set[str]] = defaultdict(set)
        self._beside: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for node, (_, code) in enumerate(layout.nodes):
            self._nodes[code].append(node)
            for word in (code, layout.names.get(code, code)):
                self._called[_folded(word)].add(code)
        for road, pair in enumerate(layout.pairs):
            for code in pair:
                self._roads[code].append(road)
        for code, name in layout.names.items():
            if stretch := _STRETCH.fullmatch(name):
                self._beside[_folded(stretch[1]), True].append(code)
                self._beside[_folded(stretch[2]), False].append(code)

    def code(self, text: str) -> str:
        """Of the point with this id, or else this name, or else the only one whose name holds this text."""
        if text in self._nodes:
            return text
        wanted, names = _folded(text), self._layout.names
        codes = sorted(self._called.get(wanted) or [code for code, name in names.items() if wanted in _folded(name)])
        if not (wanted and codes):
            raise UnknownPoint(f"no gantry or station has the id or name {text!r}")
        if len(codes) > 1:
            listed = ", ".join(map(self.label, codes[:MOST_NAMED])) + ", …" * (len(codes) > MOST_NAMED)
            raise AmbiguousPoint(f"{text!r} could be any of {len(codes):,} points: {listed}; give the id")
        return codes[0]

    def nodes(self, text: str, leaving: bool) -> list[int]:
        """An interchange that gantries' names mention stands for the gantries that follow it, or that lead to it."""
        is_point = text in self._nodes or _folded(text) in self._called
        codes = (not is_point and self._beside.get((_folded(text), leaving))) or [self.code(text)]
        return [node for code in codes for node in self._nodes[code]]

    def roads(self, text: str) -> list[int]:
        """`A>B` is a segment or a ramp, and a point alone is every one that begins or ends there."""
        if text in self._nodes or ">" not in text:
            return self.touching([self.code(text)])
        a, b = (self.code(end.strip()) for end in text.replace("->", ">").split(">", 1))
        if found := [road for road in self.touching([a]) if self._layout.pairs[road] == (a, b)]:
            return found
        raise UnknownPoint(f"no segment leads straight from {self.label(a)} to {self.label(b)}")

    def touching(self, codes: Iterable[str]) -> list[int]:
        return sorted({road for code in codes for road in self._roads.get(code, ())})

    def label(self, code: str) -> str:
        return f"{code} ({name})" if (name := self._layout.names.get(code)) else code


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip().replace("臺", "台")
