"""Copies of the product under build/mutants, each with one guard broken."""

import json
import shlex
import shutil
import subprocess

from tools.support import hostbuild, paths

CORE = paths.ROOT / "modules" / "pqmqtt" / "src"
PACKAGE = paths.ROOT / "subscriber" / "pqmqtt"


def _patch(source, copy, guard, replacement):
    text = source.read_text()
    assert text.count(guard) == 1, f"{source.name} has changed: find `{guard}` in it anew"
    copy.write_text(text.replace(guard, replacement))


def _folder(name):
    folder = paths.BUILD / "mutants" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def program(name, target, file, guard, replacement):
    """Links `target` with the patched file ahead of the library, whose own copy then stays out."""
    built = hostbuild.build(target, "release").parents[1]
    folder = _folder(name)
    _patch(CORE / file, folder / file, guard, replacement)
    with hostbuild.locked(built):
        entries = json.loads((built / "compile_commands.json").read_text())
        [command] = (
            each["command"] for each in entries if f"/pqmqtt.dir/src/{file}.o " in each["command"]
        )
        compiler, *flags = shlex.split(command.partition(" -o ")[0])
        compile_ = [compiler, *flags, "-w", "-O1", f"-I{CORE}", "-c", folder / file]
        hostbuild.run([*compile_, "-o", folder / "patched.o"])

        link = hostbuild.run(["ninja", "-C", built, "-t", "commands", "-s", f"bin/{target}"])
        linker, *words = shlex.split(link.split("&&")[1])
        words[words.index("-o") + 1] = folder / target
        subprocess.run([linker, folder / "patched.o", *words], cwd=built, check=True)
    return folder / target


def package(name, file, guard, replacement):
    """Returns the folder to put first on PYTHONPATH."""
    folder = _folder(name)
    shutil.copytree(PACKAGE, folder / "pqmqtt")
    _patch(PACKAGE / file, folder / "pqmqtt" / file, guard, replacement)
    return folder
