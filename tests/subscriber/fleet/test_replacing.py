"""`provision --replace` keeps what the site knows of a device's settings."""

import pytest

from pqmqtt._cli import main
from pqmqtt._protocol import commands, image
from pqmqtt._protocol.commands import State
from pqmqtt._protocol.model import Mode

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def replace(site, tmp_path, capsys):
    """Gives the new image of `a`, and all that was said."""

    def run(*options, suffix="bin"):
        (output := tmp_path / f"a.{suffix}").unlink(missing_ok=True)
        which = ["--output", tmp_path] if "--csv" in options else ["a", "--output", output]
        where = ["--site", site, "--broker", "broker.lan", "--format", suffix, "--replace"]
        assert main(["provision", *map(str, [*which, *where, *options])]) == 0
        data = output.read_bytes()
        if suffix == "hex":
            data = b"".join(bytes.fromhex(line[9:-2]) for line in data.decode().split())
        return image.decode(data), "".join(capsys.readouterr())

    return run


@pytest.fixture
def sent(rig):
    def run(state, **changes):
        [queued] = rig.store.commands.queue([("a", commands.change(**changes))], 0)
        rig.store.commands.end(queued, state, 0)

    return run


def test_what_was_sent_is_kept_unless_told_otherwise(replace, sent, tmp_path):
    assert "Auditors" not in replace("--modes", "signed-sealed,sealed")[1]
    sent(State.DONE, interval_ms=5, keepalive_s=9, batch=4)
    sent(State.DONE, mode=Mode.SEALED, interval_ms=300_000, refuse_when_full=1, batch=None)
    sent(State.DONE, timeout_ms=1500, network={"ssid": "my qos=0"})
    sent(State.INVALID, interval_ms=7)
    wanted = {"interval_ms": 300_000, "timeout_ms": 1500, "keepalive_s": 9, "refuse_when_full": 1}
    for _ in ("once", "again, before the new board is heard"):
        new, said = replace()
        assert (new.settings, new.mode, len(new.modes)) == (wanted, Mode.SEALED, 2)
        assert (
            "a: --modes signed-sealed,sealed --mode sealed --interval 300 --timeout 1.5 "
            "--keepalive 9 --when-full refuse.\nAuditors need the new key"
        ) in said
    (fleet := tmp_path / "fleet.csv").write_text("name,interval,mode\na,1,signed\n")
    new, _ = replace("--csv", fleet)
    assert (new.settings, new.modes) == (wanted | {"interval_ms": 1000}, {Mode.SIGNED})


def test_other_algorithms_are_named_and_a_node_keeps_its_own_defaults(replace, sent):
    strong = ["--signature", "ML-DSA-65", "--hybrid"]
    replace(*strong)
    assert "warning" not in replace(*strong)[1]
    sent(State.DONE, interval_ms=1000, qos=2)
    new, said = replace("--ssid", "garden", "--open-wifi", suffix="hex")
    assert (new.mode, new.settings) == (Mode.SEALED, {"interval_ms": 600_000, "qos": 2})
    assert "warning: the old board had --hybrid --kem ML-KEM-768 --signature ML-DSA-65" in said


def test_what_the_device_reported_is_kept(managed, tmp_path):
    pair = managed("--interval", 300, "--batch", 4, "--modes", "signed,sealed", "--mode", "sealed")
    pair.until(lambda: pair.overview.status)
    output = tmp_path / "new.bin"
    assert pair.cli("provision", "a", "--replace", "--broker", "127.0.0.1", "--output", output) == 0
    new = image.decode(output.read_bytes())
    assert (new.mode, new.settings) == (Mode.SEALED, {"interval_ms": 300_000, "batch": 4})
