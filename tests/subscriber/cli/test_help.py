"""Help, its examples, and completion in the real shells."""

import os
import pty
import re
import select
import shlex
import subprocess
import tomllib

import pytest

from pqmqtt import _cli
from tests.support.subscriber import PATIENCE_S
from tools.support.paths import ROOT

COMMANDS = [module.__name__.rpartition(".")[2] for module in _cli._COMMANDS]


def shown(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        _cli.main(arguments)
    assert ended.value.code == 0
    return capsys.readouterr().out


def test_the_version_is_the_packages(capsys):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert shown(capsys, "--version") == f"pqmqtt {version}\n"


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_that_parse(capsys, command):
    text = shown(capsys, *command.split(), "--help").partition("\nexamples:\n")[2]
    examples = text.partition("\n\n")[0].splitlines()
    assert any(f"pqmqtt {command}" in each for each in examples)
    for example in examples:
        calls = re.findall(r"\bpqmqtt ([^|<>]*)", example)
        assert calls, example
        for call in calls:
            _cli._parser().parse_args(shlex.split(call, comments=True))


@pytest.mark.parametrize("line", ["init --site=--", "provision a --ssid=--", "send a --qos=--"])
def test_two_dashes_are_refused_as_a_value(capsys, line):
    assert _cli.main(line.split()) == 2
    assert "cannot take `--`" in capsys.readouterr().err


SHELLS = {
    "bash": (["bash", "--norc", "-i"], "script", "source script"),
    "zsh": (["zsh", "-f"], "_pqmqtt", "fpath+=~; autoload compinit; compinit -uD"),
    "fish": (["fish", "--no-config"], "script", "source script"),
}
TYPED = {
    "subs\t--broker-pa\tsec\t": "subscribe --broker-password-file secret.txt",
    "export --form\tc\t--sit\tgre\t": "export --format csv --site greenhouse",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(cli, tmp_path, shell):
    command, name, load = SHELLS[shell]
    (tmp_path / name).write_text(cli("completion", shell))
    (tmp_path / "greenhouse").mkdir()
    for file in ("secret.txt", "grey.txt"):
        (tmp_path / file).touch()
    (recorder := tmp_path / "pqmqtt").write_text('#!/bin/sh\necho "$@" >> ran\n')
    recorder.chmod(0o700)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", *command],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=tmp_path,
        env={"PATH": path, "HOME": str(tmp_path), "TERM": "xterm"},
    ) as process:
        try:
            lines = [load, *(f"pqmqtt {keys}" for keys in TYPED), "printf '%s\\n' fini shed"]
            os.write(ours, "\n".join([*lines, ""]).encode())
            screen = b""
            while b"fini\r\nshed" not in screen:
                assert select.select([ours], [], [], PATIENCE_S)[0], screen
                screen += os.read(ours, 4096)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    ran = (tmp_path / "ran").read_text().splitlines()
    assert [line.rstrip("/") for line in ran] == list(TYPED.values()), screen
