"""Finds files that depend on one another in a circle, from the symbols of their objects."""

import graphlib
import itertools
import json
from pathlib import Path

from tools.support import hostbuild


def objects(build: Path, sources: Path, target: str = "") -> dict[str, Path]:
    """A CMake build's objects, of one target or of all, for the files under `sources`."""
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        output = entry["command"].rpartition(" -o ")[2].split()[0]
        if file.is_relative_to(sources) and (not target or f"/{target}.dir/" in output):
            found[str(file.relative_to(sources))] = Path(entry["directory"], output)
    assert found, f"{build} has no such objects"
    return found


def uses(files: dict[str, Path]) -> dict[str, dict[str, str]]:
    """For each file, the others that it uses, each with one symbol that shows it."""
    names = {str(path): name for name, path in files.items()}
    homes, wanted = {}, []
    for line in hostbuild.run(["nm", "-A", "-P", "--extern-only", *names]).splitlines():
        path, _, rest = line.rpartition(": ")
        symbol, kind, *_ = rest.split()
        if kind in "Uwv":
            wanted.append((names[path], symbol))
        else:
            homes[symbol] = names[path]
    graph: dict[str, dict[str, str]] = {name: {} for name in files}
    for name, symbol in wanted:
        if symbol in homes:
            graph[name][homes[symbol]] = symbol
    assert any(graph.values()), "no file uses another, so the symbols were not read"
    return graph


def find(files: dict[str, Path]) -> list[str]:
    """The steps of one circle, or none."""
    graph = uses(files)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        return [
            f"{user} uses {graph[user][used]} of {used}"
            for user, used in itertools.pairwise(circle)
        ]
    return []
