"""A TOML file that people edit, whose errors name their line."""

import re
import tomllib
from pathlib import Path
from typing import Any, Self

from pqmqtt import _files
from pqmqtt._errors import Error


class Table:
    """Its keys are folded: `Client-ID` is `client_id`. It begins at line `start`, from 0."""

    def __init__(self, path: Path, lines: list[str], values: dict[str, Any], start: int) -> None:
        self._path, self._lines, self._start = path, lines, start
        self.values: dict[str, Any] = {}
        for key, value in values.items():
            name = key.strip().lower().replace("-", "_").replace(" ", "_")
            if name in self.values:
                raise self.error(name, f"{name} is set twice: remove one")
            self.values[name] = value

    @classmethod
    def read(cls, path: Path, what: str) -> Self:
        text = _files.decode(_files.read(path, what))
        if text is None:
            raise Error(f"{path} is not text: save it as UTF-8")
        return cls.parse(path, text)

    @classmethod
    def parse(cls, path: Path, text: str) -> Self:
        try:
            return cls(path, text.split("\n"), tomllib.loads(text), 0)
        except tomllib.TOMLDecodeError as error:
            raise Error(f"{path} is not valid TOML, so correct it: {error}") from None

    def get(self, key: str, default: Any = None) -> Any:
        return self.values.get(key, default)

    def only(self, *known: str) -> None:
        for key in self.values:
            if key not in known:
                raise self.error(key, f"{key!r} is not a setting: use {', '.join(known)}")

    def table(self, key: str) -> "Table":
        """An absent one is empty."""
        if not isinstance(values := self.get(key, {}), dict):
            raise self.error(key, f"{key} must be a table: write [{key}]")
        return Table(self._path, self._lines, values, next(iter(self._lines_of(key)), 0))

    def tables(self, key: str) -> list["Table"]:
        found = self.get(key, [])
        if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
            raise self.error(key, f"start each of the {key} with [[{key}]], in two brackets")
        starts = self._lines_of(key) or [0]
        return [
            Table(self._path, self._lines, values, starts[min(at, len(starts) - 1)])
            for at, values in enumerate(found)
        ]

    def error(self, key: str, problem: str) -> Error:
        """For a key that is not there, it names the line on which the table begins."""
        found = self._lines_of(key) if key in self.values or not self._start else []
        line = found[0] if found else self._start or None
        where = "" if line is None else f", line {line + 1}"
        return Error(f"{self._path}{where}: {problem}")

    def _lines_of(self, key: str) -> list[int]:
        name = re.escape(key).replace("_", "[-_ ]")
        pattern = re.compile(rf"^[^#]*?(?<!\w){name}[\"']?\s*[=\].]", re.IGNORECASE)
        return [at for at in range(self._start, len(self._lines)) if pattern.match(self._lines[at])]
