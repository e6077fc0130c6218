"""The manual's links lead somewhere, and the files and commands that it names exist."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tools.support.paths import ROOT

FENCED = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
INLINE = re.compile(r"`([^`]+)`")


def files(root: Path) -> list[Path]:
    """Those in git and those about to be, but no build output."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=root, text=True).split("\0")
    return sorted({root / name for name in names if (root / name).is_file()})


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def code(page: Path) -> list[str]:
    return FENCED.findall(page.read_text()) + INLINE.findall(prose(page))


def anchors(page: Path) -> list[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(page: Path) -> list[tuple[str, Path, str]]:
    """Each link or image within the repository: as written, its file and its anchor."""
    found = []
    for link in re.findall(r"\]\(([^)]+)\)", INLINE.sub("", prose(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            found.append((link, (page.parent / name).resolve() if name else page, anchor))
    return found


def broken_links(page: Path) -> list[str]:
    return [
        link
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


def repeated_headings(page: Path) -> list[str]:
    """A link to one of these would lead to the first, whichever was meant."""
    return [anchor for anchor, count in Counter(anchors(page)).items() if count > 1]


def missing_paths(page: Path, root: Path, known: list[Path]) -> list[str]:
    """A word in backticks is a path if it starts with one of the repository's folders."""
    folders = {file.relative_to(root).parts[0] for file in known if file.parent != root}
    # A name that stands alone above a listing is that of the reader's own file.
    text = re.sub(r"^`\S+`:$", "", prose(page), flags=re.MULTILINE)
    words = [word for span in INLINE.findall(text) for word in span.split()]
    paths = [word for word in words if "/" in word and word.partition("/")[0] in folders]
    return [path for path in paths if not any(root.glob(path.rstrip("/")))]


def missing_commands(page: Path, root: Path) -> list[str]:
    def runs(module: str) -> bool:
        path = root / module.replace(".", "/")
        sources = [path.with_suffix(".py"), path / "__main__.py"]
        return sources[1].exists() or (sources[0].exists() and "__main__" in sources[0].read_text())

    text = "\n".join(code(page))
    modules = re.findall(r"python3?\s+-m\s+((?:tools|tests)[\w.]*)", text)
    lines = re.findall(r"(?:^|[&(] ?)make((?: +[a-z][a-z-]*)+)", text, re.MULTILINE)
    targets = re.findall(r"^([a-z-]+):", (root / "Makefile").read_text(), re.MULTILINE)
    return [f"python -m {module}" for module in modules if not runs(module)] + [
        f"make {target}" for line in lines for target in line.split() if target not in targets
    ]


def unlisted_pages(root: Path, known: list[Path]) -> list[str]:
    """The README's table lists a page, or a listed page lists the folder of its own name."""
    readme = root / "README.md"
    table = "".join(re.findall(r"^\|.*", readme.read_text(), re.MULTILINE))
    listed = {target for link, target, _ in links(readme) if f"]({link})" in table}
    for index in [page for page in listed if page.suffix == ".md" and page.exists()]:
        listed |= {page for _, page, _ in links(index) if page.parent == index.with_suffix("")}
    pages = {file for file in known if file.suffix == ".md"} - listed - {readme}
    return sorted(str(page.relative_to(root)) for page in pages)


def missing_pages(root: Path, known: list[Path]) -> list[str]:
    """Those that a comment or a message sends its reader to."""
    return [
        f"{file.relative_to(root)}: {name.decode()}"
        for file in known
        for name in re.findall(rb"(?<![\w/])docs/[\w/-]+\.md", file.read_bytes())
        if not (root / name.decode()).exists()
    ]


FILES = files(ROOT)
each_page = pytest.mark.parametrize(
    "page",
    [file for file in FILES if file.suffix == ".md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)


@each_page
def test_links(page):
    assert broken_links(page) == []
    assert repeated_headings(page) == []


@each_page
def test_paths_and_commands(page):
    assert missing_paths(page, ROOT, FILES) == []
    assert missing_commands(page, ROOT) == []


def test_the_readme_lists_every_page():
    assert unlisted_pages(ROOT, FILES) == []


def test_the_source_names_only_pages_that_exist():
    assert missing_pages(ROOT, FILES) == []


def test_each_check_can_fail(tmp_path):
    # Joined here, or the check of this repository would find the name in this file.
    gone = "/".join(["docs", "gone.md"])
    texts = {
        "README.md": "| [a](manual/a.md) |\n\nOnly in passing: [c](manual/c.md)\n",
        "Makefile": "test: setup\n",
        "tools/run.py": f"# See {gone}.\nif __name__ == '__main__': ...\n",
        "tools/library.py": "",
        "manual/a/b.md": "# The `b` page\n",
        "manual/c.md": "",
        "manual/a.md": (
            "# A\n## Twice\n## Twice\n"
            "[good](a/b.md#the-b-page) [good](#a) [web](https://example.org/x)\n"
            "[file](d.md) [anchor](a/b.md#other) [own](#in-code) ![image](plot.svg)\n"
            "`tools/run.py`, `tools/*.py`, `tools/`, `tools/lost.py`, `build/x`, `make test`\n"
            "```sh\n# In code\nmake test lost A=b\npython -m tools.run\n"
            "python -m tools.library\npython -m tools.lost\n```\n"
        ),
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    known, page = [tmp_path / name for name in texts], tmp_path / "manual/a.md"
    assert broken_links(page) == ["d.md", "a/b.md#other", "#in-code", "plot.svg"]
    assert repeated_headings(page) == ["twice"]
    assert missing_paths(page, tmp_path, known) == ["tools/lost.py"]
    assert missing_commands(page, tmp_path) == [
        "python -m tools.library",
        "python -m tools.lost",
        "make lost",
    ]
    assert unlisted_pages(tmp_path, known) == ["manual/c.md"]
    assert missing_pages(tmp_path, known) == [f"tools/run.py: {gone}"]
