"""Compiles the virtual Pico when its source has changed, and says how to start it."""

import hashlib
import sys
from pathlib import Path

from tools.support import hostbuild, paths
from tools.support.paths import ToolError

TOOLS = paths.ROOT / "tools"
DIST = Path(__file__).parent / "dist"


def build() -> Path:
    """Returns the folder of the compiled JavaScript."""
    compiler = TOOLS / "node_modules" / "typescript" / "bin" / "tsc"
    if not compiler.exists():
        raise ToolError("the virtual Pico's Node.js packages are missing: run `make setup`")
    sources = [TOOLS / "tsconfig.json", TOOLS / "package-lock.json", *DIST.parent.rglob("*.ts")]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(sources))).hexdigest()
    stamp = DIST / "sources.sha256"
    with hostbuild.locked(paths.BUILD / "vpico"):
        if not stamp.exists() or stamp.read_text() != digest:
            # `make lint` checks the types, which is most of the compiler's time.
            hostbuild.run(["node", compiler, "--project", TOOLS, "--noCheck"])
            stamp.write_text(digest)
    return DIST


def command(*arguments: str | Path) -> list[str]:
    """The command line that starts the virtual Pico with these arguments."""
    main = build() / "src" / "main.js"
    return ["node", str(main), "--python", sys.executable, *map(str, arguments)]
