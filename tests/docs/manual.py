"""The manual's pages, as their blocks, inline code, links and headings."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README, CHINESE_README = ROOT / "README.md", ROOT / "README.zh.md"
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, CHINESE_README, *DOCS]
RUN, NOT_RUN = "sh", "sh not-run"


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page, *languages):
    """The fenced blocks in these languages, or in any."""
    fences = (token for token in _tokens(page) if token.type == "fence")
    found = [Block(f"{page.name}:{fence.map[0] + 1}", fence.info, fence.content) for fence in fences]
    return [block for block in found if not languages or block.language in languages]


def spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [unquote(token.attrs[name]) for token in _inline(page) for name in ("href", "src") if name in token.attrs]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    headings = (tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
