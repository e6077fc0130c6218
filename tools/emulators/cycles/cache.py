"""Remembers counts. They are exact, so they last until the image, inputs or method change."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tools.support import paths


def remembered(
    folder: Path,
    inputs: object,
    method: Sequence[str],
    count: Callable[[], object],
    fresh: bool = False,
) -> Any:
    """The result of `count`, by way of JSON. `method` has patterns for the files in tools/."""
    key = hashlib.sha256(repr(inputs).encode())
    for pattern in method:
        sources = sorted((paths.ROOT / "tools").glob(pattern))
        assert sources, f"tools/{pattern} has moved, so a change to it would go unnoticed"
        for source in sources:
            key.update(source.read_bytes())
    saved = folder / f"{key.hexdigest()[:32]}.json"
    if not fresh:
        try:
            return json.loads(saved.read_text())
        except (OSError, ValueError):
            pass  # Absent or damaged.
    text = json.dumps(count())
    folder.mkdir(parents=True, exist_ok=True)
    draft = saved.with_suffix(f".{os.getpid()}")
    draft.write_text(text)
    draft.replace(saved)
    return json.loads(text)
