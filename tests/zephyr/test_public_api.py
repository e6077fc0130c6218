"""Our code keeps to what Zephyr documents, so that it builds with releases that were not tried."""

import re

import pytest

from tools.support import hostbuild, paths

FOLDERS = ("app", "boards", "zephyr", "modules/pqmqtt/port/zephyr", "modules/pqcrypto/zephyr.cmake")
FOLDERS += ("samples/pqcrypto", "samples/publisher", "tests/zephyr", "tests/system/board")
FOLDERS += ("tools/bench/firmware",)
# The compiler's own, and the attributes that Zephyr's toolchain.h offers to all code.
ATTRIBUTES = "aligned|noinline|noinit|packed|ramfunc|unused|maybe_unused"
COMPILER = rf"__(?:{ATTRIBUTES}|cplusplus|builtin_\w+|ASSERT\w*|\w+__)\b"
PUBLIC_HEADERS = r"zephyr/|cmsis_core\.h|pq|psa/|hardware/|std\w+\.h|errno|string|limits"
PRIVATE_C = {
    "a private name": rf"\b(?!{COMPILER})(?:_\w*[A-Za-z]|[zZ]_|arch_)\w*",
    "a private field": r"(?:->|\.)(?:stack_info|init_res|recv_q|offload_context|if_dev|internal)\b",
    "a private header": rf"#include <(?!{PUBLIC_HEADERS})\S+",
    "an internal header": r"#include <zephyr/\S*(?:internal|private|kernel_structs)\S*",
    "a name that 4.4 deprecates": r"\bFIXED_PARTITION_\w+\((?!label\))",
}
PRIVATE_CMAKE = {
    "a target of Zephyr's": r"\b(?:(?:drivers|subsys|lib|modules|arch)__\w+|mbedTLS\w+)",
    "a folder of Zephyr's": r"\$\{ZEPHYR_BASE\}/\w+",
}


def sources(*suffixes):
    listing = ["ls-files", "--cached", "--others", "--exclude-standard", "--", *FOLDERS]
    names = hostbuild.run(["git", "-C", paths.ROOT, *listing]).splitlines()
    found = {name: (paths.ROOT / name).read_text() for name in names if name.endswith(suffixes)}
    assert found
    return {
        name: re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", text, flags=re.DOTALL)
        if name.endswith((".c", ".h"))
        else text
        for name, text in found.items()
    }


def findings(rules, files):
    return [
        f"{name}: {found} is {what}"
        for name, text in files.items()
        for what, pattern in rules.items()
        for found in re.findall(pattern, text)
    ]


def test_c():
    assert findings(PRIVATE_C, sources(".c", ".h")) == []


def test_cmake():
    assert findings(PRIVATE_CMAKE, sources("CMakeLists.txt", ".cmake")) == []


@pytest.mark.parametrize(
    "line",
    [
        "#include <esp_at/esp.h>",
        "#include <zephyr/internal/syscall_handler.h>",
        "Z_FIFO_INITIALIZER(fifo)",
        "_UART_BAUD",
        "thread->stack_info.size",
        "FIXED_PARTITION_SIZE(storage)",
        "set_property(TARGET drivers__entropy PROPERTY ALLOW_EMPTY TRUE)",
        "TARGET_DIRECTORY mbedTLSCrypto",
        "${ZEPHYR_BASE}/drivers/modem",
    ],
)
def test_the_rules_bite(line):
    assert findings(PRIVATE_C | PRIVATE_CMAKE, {"planted": line})


def test_nothing_that_zephyr_hides_from_its_manual(zephyr_base):
    shown, hidden = set(), set()
    for header in (zephyr_base / "include" / "zephyr").rglob("*.h"):
        text = header.read_text(errors="replace")
        parts = re.split(r"(@cond\s+INTERNAL_HIDDEN.*?@endcond)", text, flags=re.DOTALL)
        for number, part in enumerate(parts):
            names = re.findall(r"^(?:#\s*define\s+|\w[\w *]*?\b(?=\w+\())(\w+)", part, re.MULTILINE)
            (hidden if number % 2 else shown).update(names)
    # Documented functions take this type.
    hidden -= shown | {"zsock_timeval"}
    assert hidden
    used = {name: set(re.findall(r"\w+", text)) for name, text in sources(".c", ".h").items()}
    assert {name: words & hidden for name, words in used.items() if words & hidden} == {}
