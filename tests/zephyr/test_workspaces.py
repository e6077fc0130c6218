"""The ways in which a workspace can hold this repository, each made of links to the one found."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tools import firmware
from tools.support import hostbuild, paths

pytestmark = pytest.mark.timeout(1800)

PUBLISHER = paths.ROOT / "samples" / "publisher"
PROJECTS = {
    "pqmqtt": "pqmqtt",
    "zephyr": "zephyr",
    "cmsis_6": "modules/hal/cmsis_6",
    "hal_rpi_pico": "modules/hal/rpi_pico",
    "mbedtls": "modules/crypto/mbedtls",
}
ZEPHYR = list(PROJECTS)[1:]
# The projects of someone else's manifest, or None for our own.
LAYOUTS = {
    "manifest": None,
    "before-zephyr": ["pqmqtt", *ZEPHYR],
    "after-zephyr": [*ZEPHYR, "pqmqtt"],
    "extra-module": ZEPHYR,
}


def workspace(top, zephyr_base, projects):
    """Returns the environment for west."""
    # Zephyr looks for the workspace above its own real path, so that folder cannot be a link.
    zephyr = top / "zephyr"
    zephyr.mkdir()
    for entry in zephyr_base.iterdir():
        if entry.name not in (".git", "west.yml", "scripts"):
            (zephyr / entry.name).symlink_to(entry)
    (zephyr / "west.yml").write_bytes((zephyr_base / "west.yml").read_bytes())
    # West refuses commands that a link puts outside their project.
    shutil.copytree(zephyr_base / "scripts", zephyr / "scripts", ignore=lambda *_: ["tests"])
    git = ["git", "-C", zephyr, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    hostbuild.run([*git, "init", "-b", "manifest-rev"])
    hostbuild.run([*git, "add", "west.yml"])
    hostbuild.run([*git, "commit", "--no-gpg-sign", "-m", "What west imports"])
    (top / "modules").symlink_to(zephyr_base.parent / "modules")
    (top / "pqmqtt").symlink_to(paths.ROOT)
    if projects is not None:
        listed = [{"name": name, "path": PROJECTS[name], "url": "unused"} for name in projects]
        (top / "theirs").mkdir()
        (top / "theirs" / "west.yml").write_text(yaml.dump({"manifest": {"projects": listed}}))
    (top / ".west").mkdir()
    manifest = "pqmqtt" if projects is None else "theirs"
    (top / ".west" / "config").write_text(f"[manifest]\npath = {manifest}\n")
    return firmware.environment("rpi_pico") | {"ZEPHYR_BASE": str(zephyr)}


def configure(env, source, folder, *options):
    """Returns the modules in the order read, and each source file's compiler command."""
    hostbuild.run(["cmake", "-GNinja", "-S", source, "-B", folder, *options], env)
    modules = [line.split('"')[1] for line in (folder / "zephyr_modules.txt").open()]
    entries = json.loads((folder / "compile_commands.json").read_text())
    return modules, {Path(each["file"]).name: each["command"].split() for each in entries}


@pytest.mark.parametrize("source", [firmware.APP, PUBLISHER], ids=lambda source: source.name)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(zephyr_base, tmp_path, layout, source):
    env = workspace(tmp_path, zephyr_base, LAYOUTS[layout])
    options = ["-DBOARD=rpi_pico", "-DSHIELD=esp_at_pico"]
    if layout == "extra-module":
        options.append(f"-DEXTRA_ZEPHYR_MODULES={paths.ROOT}")
    modules, commands = configure(env, source, tmp_path / "build", *options)
    first = modules.index("pqmqtt") < modules.index("mbedtls")
    assert first == (layout in ("manifest", "before-zephyr"))
    assert {"publisher.c", "keccak_permute_armv6m.S"} <= commands.keys()
    for name, level in {"chacha20.c": "-O3", "poly1305.c": "-O3", "sha256.c": "-Os"}.items():
        assert [word for word in commands[name] if word.startswith("-O")][-1] == level, name
    assert "-DMBEDTLS_NO_64BIT_MULTIPLICATION" in commands["poly1305.c"]


def test_pqcrypto_needs_no_mbedtls(zephyr_base, tmp_path):
    env = workspace(tmp_path, zephyr_base, ["zephyr", "cmsis_6", "pqmqtt"])
    source = paths.ROOT / "samples" / "pqcrypto"
    modules, _ = configure(env, source, tmp_path / "build", "-DBOARD=mps2/an385")
    assert modules == ["cmsis_6", "pqmqtt"]
    hostbuild.run(["cmake", "--build", tmp_path / "build", "--target", "pqcrypto"], env)


def test_the_tools_find_a_zephyr_that_the_manifest_has_moved(monkeypatch, tmp_path):
    (tmp_path / ".west").mkdir()
    (tmp_path / ".west" / "config").write_text("[zephyr]\nbase = deps/zephyr\n")
    (tmp_path / "deps" / "zephyr").mkdir(parents=True)
    (tmp_path / "deps" / "zephyr" / "VERSION").touch()
    monkeypatch.delenv("ZEPHYR_BASE", raising=False)
    monkeypatch.setattr(paths, "ROOT", tmp_path / "deps" / "modules" / "pqmqtt")
    assert paths.zephyr_base() == tmp_path / "deps" / "zephyr"


def test_plain_twister_plans_only_what_runs_on_native_sim(zephyr_base, tmp_path):
    command = [sys.executable, zephyr_base / "scripts" / "twister", "-T", paths.ROOT / "tests"]
    command += ["-p", "native_sim", "--outdir", tmp_path / "out", "--dry-run"]
    hostbuild.run(command, firmware.environment("native_sim"))
    suites = json.loads((tmp_path / "out" / "testplan.json").read_text())["testsuites"]
    planned = {Path(each["name"]).name for each in suites if each.get("status") != "filtered"}
    assert planned == {"pqmqtt.client", "pqmqtt.unit", "pqmqtt.unit.pqclean"}
