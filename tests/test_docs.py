"""The manual's links lead somewhere, and the README lists every page."""

import re

import pytest

from tools.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not leads_somewhere(link)] == []


def test_the_readme_lists_every_page():
    def listed_by(page):
        """A page in a folder is listed by the page of that folder's name."""
        index = PAGES[0] if page.parent.name == "docs" else page.parent.with_suffix(".md")
        return {index.parent / link.partition("#")[0] for link in links(index)}

    assert [page.name for page in PAGES[1:] if page not in listed_by(page)] == []
