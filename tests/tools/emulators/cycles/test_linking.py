"""The crypto code reaches neither the heap nor exit, nor anything else of an operating system."""

import re

import pytest

from tools.bench.crypto import builds
from tools.emulators.cycles import Build
from tools.emulators.cycles.image import Image
from tools.support import hostbuild
from tools.support.paths import ToolError

# Memory functions, and the compiler's own helpers for 64-bit arithmetic and switch tables.
ALLOWED = re.compile(r"mem(cpy|move|set|cmp)|__aeabi_(lmul|llsl|llsr|lasr)|__gnu_thumb1_case_\w+")
# PQClean divides lengths and counters.
PQCLEAN_ONLY = re.compile(r"__aeabi_u?idiv(mod)?")


def imports(library):
    """The symbols that a static library uses and does not define."""
    lines = [
        line.split() for line in hostbuild.run(["arm-none-eabi-nm", "-g", library]).split("\n")
    ]
    used = {line[1] for line in lines if len(line) == 2}
    return used - {line[2] for line in lines if len(line) == 3}


def test_tuned_needs_only_memory_functions():
    for build in (Build(), Build(assembly=False)):
        needed = imports(build.library())
        assert needed
        assert {name for name in needed if not ALLOWED.fullmatch(name)} == set()


def test_pqclean_needs_only_memory_functions(pqclean):
    build = Build(backend="pqclean", optimisation="-O3")
    needed = {name for name in imports(build.library()) if not ALLOWED.fullmatch(name)}
    assert {name for name in needed if not PQCLEAN_ONLY.fullmatch(name)} == set()
    linked = Image(build.link(only=builds.API)).symbols
    assert not {"malloc", "_malloc_r", "free", "exit", "_exit", "abort"} & set(linked)


@pytest.mark.parametrize(
    ("statement", "missing"), [("*p = malloc(1)", "_sbrk"), ("exit(1)", "_exit")]
)
def test_an_image_that_reaches_the_heap_or_exit_does_not_link(tmp_path, statement, missing):
    source = tmp_path / "planted.c"
    source.write_text(f"#include <stdlib.h>\nvoid f(void **p) {{ {statement}; }}\n")
    with pytest.raises(ToolError, match=f"undefined reference to `{missing}'"):
        Build(sources=(source,)).link()
