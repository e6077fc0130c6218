"""Markdown tables, and their places in the manual."""

import re
from collections.abc import Iterable, Mapping, Sequence

from tabulate import tabulate

from tools.support.paths import ToolError


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int) -> str:
    """Text to the left and numbers to the right. Without rows, nothing."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    alignment = ["left"] * text_columns + ["right"] * (len(headers) - text_columns)
    if not cells:
        return ""
    return tabulate(cells, headers, "pipe", disable_numparse=True, colalign=alignment)


def splice(page: str, sections: Mapping[str, str], owner: str = "bench") -> str:
    """Replaces what stands between each section's markers, and leaves the rest."""
    for name, text in sections.items():
        opening, closing = f"<!-- {owner}:{name} -->", f"<!-- /{owner}:{name} -->"
        match = re.search(f"{opening}.*?{closing}", page, re.DOTALL)
        if match is None:
            raise ToolError(f"the page has no {opening} and {closing}: put them back")
        page = f"{page[: match.start()]}{opening}\n{text}\n{closing}{page[match.end() :]}"
    return page
