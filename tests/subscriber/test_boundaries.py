"""The ways round the package's boundaries that import-linter cannot see."""

import re

import pytest

from tools.support import paths

PACKAGE = paths.ROOT / "subscriber" / "pqmqtt"

# What to look for, a line that it must find, and the start of each path that may have it.
RULES = {
    "edits the import path": (
        r"\bsys\.(path|meta_path|path_hooks)\b|from sys import|addsitedir",
        "sys.path.insert(0, str(checkout))",
        (),
    ),
    "imports by name": (
        r"import_module|__import__|\brunpy\b|spec_from_|SourceFileLoader",
        'importlib.import_module("tools.measure")',
        # Two optional libraries, for ML-KEM-512.
        ("_protocol/crypto.py",),
    ),
    "goes past the store's parts": (
        r"\.db\b(?![\"-])|_store\.database\b",
        "Leases(store.db)",
        # These open a database, and the publisher's outbox is one of its own.
        ("_store/", "_site/folder.py", "_publisher/outbox.py"),
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_no_module(rule):
    pattern, example, exempt = RULES[rule]
    assert re.search(pattern, example)
    modules = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    assert "_lab/rigs.py" in modules
    assert [
        f"{name}: {line.strip()}"
        for name, path in modules.items()
        if not name.startswith(exempt)
        for line in path.read_text().splitlines()
        if re.search(pattern, line)
    ] == []
