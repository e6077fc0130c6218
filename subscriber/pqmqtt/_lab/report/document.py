"""A report as a list of blocks, and its two forms. Every string in a block is plain text."""

import base64
import html
import re
from collections.abc import Sequence
from typing import NamedTuple, assert_never
from urllib.parse import quote

from pqmqtt._views.table import printable


class Heading(NamedTuple):
    level: int
    text: str


class Text(NamedTuple):
    text: str


class Table(NamedTuple):
    """The first `text_columns` columns hold words, and the others figures."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


class Plot(NamedTuple):
    caption: str
    svg: bytes


Block = Heading | Text | Table | Plot

# In a table too wide for the page, it goes below its figure.
_INTERVAL = re.compile(r"\[.*\]")
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>pqmqtt report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff;
 max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 3rem; border-bottom: 1px solid #d0d7de }
p, figcaption { max-width: 52rem }
figure { margin: 1.5rem 0 }
figcaption { color: #57606a }
img { max-width: 100% }
.table { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .5rem; text-align: right; overflow-wrap: normal }
.words { text-align: left }
td span { display: inline-block }
td:first-child { min-width: 10rem }
thead { border-bottom: 1px solid #57606a }
tbody tr:nth-child(even) { background: #f6f8fa }
</style>
"""


def _html(block: Block) -> str:
    def element(tag: str, text: str, attributes: str = "") -> str:
        return f"<{tag}{attributes}>{html.escape(printable(text))}</{tag}>"

    def row(tag: str, cells: Sequence[str], words: int) -> str:
        parts = (
            element(tag, cell, ' class="words"')
            if at < words
            else _INTERVAL.sub(r"<span>\g<0></span>", element(tag, cell))
            for at, cell in enumerate(cells)
        )
        return f"<tr>{''.join(parts)}</tr>\n"

    match block:
        case Heading(level, text):
            return element(f"h{level}", text)
        case Text(text):
            return element("p", text)
        case Table(head, rows, words):
            body = "".join(row("td", cells, words) for cells in rows)
            table = f"<table><thead>{row('th', head, words)}</thead><tbody>{body}</tbody></table>"
            return f'<div class="table">{table}</div>'
        case Plot(caption, svg):
            source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
            image = f'<img alt="{html.escape(printable(caption))}" src="{source}">'
            return f"<figure>{image}{element('figcaption', caption)}</figure>"
        case _:
            assert_never(block)


def as_html(blocks: Sequence[Block]) -> str:
    return _HEAD + "\n".join(map(_html, blocks)) + "\n</html>\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&$~]|^[-+=]", r"\\\g<0>", printable(text))


def as_markdown(blocks: Sequence[Block], stem: str) -> tuple[str, dict[str, bytes]]:
    """The text, and the files of its plots by name. Each name starts with `stem`."""
    parts: list[str] = []
    plots: dict[str, bytes] = {}
    for block in blocks:
        match block:
            case Heading(level, text):
                parts.append(f"{'#' * level} {_escaped(text)}")
            case Text(text):
                parts.append(_escaped(text))
            case Table(head, rows, words):
                lines = [f"| {' | '.join(map(_escaped, cells))} |" for cells in (head, *rows)]
                lines.insert(1, "|---" * words + "|--:" * (len(head) - words) + "|")
                parts.append("\n".join(lines))
            case Plot(caption, svg):
                name = f"{stem}-{len(plots) + 1}.svg"
                plots[name] = svg
                parts.append(f"![{_escaped(caption)}]({quote(name)})\n\n{_escaped(caption)}")
    return "\n\n".join(parts) + "\n", plots
