"""docs/results/cycles.md keeps up with the code."""

import re

import pytest

from tools.bench.crypto import builds, tables


def test_the_published_size_is_a_builds():
    page = tables.PAGE.read_text()
    section = page[page.index("<!-- bench:sizes -->") :]
    row = re.search(rf"^\| {builds.BUDGETED} +\|(.*)\|$", section, re.MULTILINE)
    published = builds.Size(*(int(cell.replace(",", "")) for cell in row[1].split("|")))
    if f"Built with {tables.compiler()}." not in section:
        pytest.skip(f"the table was not built with {tables.compiler()}")
    built = builds.size(builds.CONFIGURATIONS[builds.BUDGETED])
    assert published == built, 'run `make bench ARGS="--sizes --docs"`'
