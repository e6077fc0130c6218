"""C reads every image that Python writes, to the same values, and both refuse the same ranges."""

import zlib
from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import strategies as st

from pqmqtt._cli import main
from pqmqtt._errors import Error
from pqmqtt._protocol import crypto, image
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.settings import SETTINGS
from pqmqtt._site.folder import Site
from tests.support.device import read_image, tlv, tlvs
from tests.system.fuzz import engine, oracle
from tests.system.fuzz.strategies import explore

# From docs/reference/protocol.md, and not from either implementation.
TEXT_DEFAULTS = {0x02: b"pqmqtt", 0x03: b"", 0x04: b"", 0x07: b"", 0x08: b""}
NUMBER_DEFAULTS = {0x06: 1883, 0x0E: 1, 0x0F: 0, 0x10: 1, 0x11: 0, 0x12: 1000, 0x13: 1}
NUMBER_DEFAULTS |= {0x14: 10_000, 0x15: 65_535, 0x16: 50, 0x17: 60_000, 0x18: 5000, 0x19: 3600}
NUMBER_DEFAULTS |= {0x1A: 30, 0x1B: 0, 0x1C: 30}
TEXT_TAGS = {"prefix": 2, "ssid": 3, "wifi_password": 4, "host": 5}
TEXT_TAGS |= {"broker_user": 7, "broker_password": 8}
VOUCHER = 0x1D
SITE_SIGNING_KEY = 0x0D


def as_c_reads(values):
    """The oracle's answer for an image with these values. C checks one key without keeping it."""
    expected = TEXT_DEFAULTS | {tag: n.to_bytes(4) for tag, n in NUMBER_DEFAULTS.items()}
    for tag, value in values.items():
        expected[tag] = value.rjust(4, b"\0") if tag in NUMBER_DEFAULTS else value
    del expected[SITE_SIGNING_KEY]
    expected.pop(VOUCHER, None)
    return expected


def forced(values):
    start = b"PQMP" + tlv(1, b"".join(tlv(tag % 256, value) for tag, value in values.items()))
    return start + zlib.crc32(start).to_bytes(4)


@pytest.fixture(scope="module")
def c():
    with oracle.running(engine.build("oracle"), "image") as running:
        yield running


@pytest.fixture(scope="module")
def device():
    signing = crypto.SigningKey(crypto.ML_DSA_44, bytes(32))
    kem = crypto.DecapsulationKey(crypto.ML_KEM_768, bytes(64))
    return image.Provision(
        name="a",
        prefix="p",
        host="h",
        port=1,
        seed=bytes(range(32)),
        signing_key=signing,
        key_id=258,
        kem_key=kem,
        site_kem_key=kem.public,
        site_key=signing.public,
        site_key_id=1,
        modes=frozenset(Mode),
        mode=Mode.SEALED,
    )


def agree(c, device, changed, tag, value):
    """`changed` is `device` with one value replaced. Both sides take it, or neither does."""
    values = read_image(image.encode(device)) | {tag: value}
    try:
        written = image.encode(changed)
    except Error:
        assert not c.ask(forced(values)), f"only C accepts {value} as 0x{tag:02x}"
    else:
        assert dict(tlvs(c.ask(written))) == as_c_reads(values)


def check_edges(c, device):
    for name, setting in SETTINGS.items():
        top = 256**setting.size
        edges = {edge + step for edge in (0, setting.least, setting.most) for step in (-1, 0, 1)}
        for number in {edge % top for edge in edges}:
            changed = replace(device, settings={name: number})
            agree(c, device, changed, setting.tag, number.to_bytes(setting.size))
    for name, tag in TEXT_TAGS.items():
        lengths = (0, 1, 32, 33, 64, 65, 128, 129)
        for text in [*("a" * length for length in lengths), "\x1f", " ", "~", "\x7f", "\x80"]:
            agree(c, device, replace(device, **{name: text}), tag, text.encode())


def test_both_sides_have_the_same_limits(c, device):
    check_edges(c, device)


def test_keys_that_the_device_is_to_make(c, device):
    written = image.encode(replace(device, signing_key=crypto.ML_DSA_44, kem_key=crypto.ML_KEM_768))
    assert dict(tlvs(c.ask(written))) == as_c_reads(read_image(written))


def test_a_planted_limit_is_found(device):
    limit = "number <= field->max"
    program = engine.build_flawed("oracle-image", "src/provision.c", limit, limit + " + 1ULL")
    with oracle.running(program, "image") as c, pytest.raises(AssertionError, match="only C"):
        check_edges(c, device)


def test_any_text_or_number(c, device, record_property):
    def text_case(name, text):
        return replace(device, **{name: text}), TEXT_TAGS[name], text.encode()

    def number_case(name, number):
        setting = SETTINGS[name]
        number %= 256**setting.size
        return replace(device, settings={name: number}), setting.tag, number.to_bytes(setting.size)

    # The site's configuration keeps wildcards out of the prefix, as the next test shows.
    texts = st.text(st.characters(codec="utf-8", exclude_characters="+#"), max_size=130)
    cases = st.builds(text_case, st.sampled_from(list(TEXT_TAGS)), texts) | st.builds(
        number_case, st.sampled_from(list(SETTINGS)), st.integers(0, 2**32 - 1)
    )
    examples = explore(cases, lambda case: agree(c, device, *case), engine.EXAMPLES)
    record_property("parity, image values: hypothesis examples", examples)


def _mostly(usual, wild):
    return st.sampled_from([usual] * 7 + [wild]).flatmap(lambda strategy: strategy)


_words = _mostly(st.text("az09_-", min_size=1, max_size=33), st.text(max_size=70))
_mode_names = st.sampled_from([mode.label for mode in Mode])
_NUMBER_OPTIONS = {"--interval": (0x12, 1000), "--timeout": (0x18, 1000), "--batch": (0x13, 1)}
_NUMBER_OPTIONS |= {"--session-age": (0x19, 1), "--batch-age": (0x14, 1000)}
_numbers = _mostly(st.integers(1, 600), st.decimals(-1, 2**32, places=3)).map(str)

commands = st.tuples(
    _words,
    _mostly(st.just("pqmqtt"), st.text("a/+#$ é\t", max_size=65)),
    st.fixed_dictionaries(
        {"--broker": st.builds("{}:{}".format, _words, st.integers(0, 65_536))},
        optional={
            "--ssid": _words,
            "--broker-user": _words,
            "--mode": _mode_names,
            "--modes": st.lists(_mode_names, min_size=1).map(",".join),
            "--signature": st.sampled_from(list(crypto.SIGNATURE_SETS)),
            "--kem": st.sampled_from(list(crypto.KEM_SETS)),
            **dict.fromkeys(_NUMBER_OPTIONS, _numbers),
        },
    ),
)


def test_whatever_the_command_writes(c, tmp_path, capsys, record_property):
    site, output = Site.create(tmp_path / "site"), tmp_path / "image.bin"
    configuration = site.folder / "site.toml"
    template = configuration.read_text()
    written = 0

    def check(command):
        nonlocal written
        name, prefix, options = command
        output.unlink(missing_ok=True)
        configuration.write_text(template.replace('"pqmqtt"', f'"{prefix}"', 1), encoding="utf-8")
        words = [f"{option}={value}" for option, value in options.items()]
        words += [f"--site={site.folder}", f"--output={output}", "--replace", "--", name]
        assert (main(["provision", *words]) == 0) == output.exists()
        capsys.readouterr()
        if output.exists():
            written += 1
            found = dict(tlvs(c.ask(output.read_bytes())))
            assert found == as_c_reads(read_image(output.read_bytes()))
            assert (found[0x01], found[0x02]) == (name.encode(), prefix.encode())
            for option in options.keys() & _NUMBER_OPTIONS:
                tag, scale = _NUMBER_OPTIONS[option]
                assert int.from_bytes(found[tag]) == Decimal(options[option]) * scale

    examples = explore(commands, check, engine.EXAMPLES // 5)
    assert written > examples // 20
    record_property("parity, provision commands: hypothesis examples", examples)
    record_property("parity, provision commands: images written", written)


# None removes a tag, and a tag over 0xFF repeats one.
ODD_IMAGES = {
    "repeated tag": {0x101: b"b"},
    "no site signing key": {SITE_SIGNING_KEY: None},
    "port 0": {0x06: bytes(2)},
    "number of the wrong length": {0x10: bytes(3)},
    "hybrid 2": {0x11: b"\x02"},
    "wildcard in the prefix": {0x02: b"#"},
    "mode not allowed": {0x0E: b"\x01", 0x0F: b"\x04"},
    "empty prefix": {0x02: b""},
    "unknown mode": {0x0E: b"\x21"},
    "short site key": {SITE_SIGNING_KEY: b"\x44\0\1x"},
    "short seed": {0x09: b"x"},
    "too large": {0x40: bytes(8000)},
    "one key's seed only": {0x0B: b"\x03"},
}


@pytest.mark.parametrize("case", ODD_IMAGES)
def test_python_reads_the_images_that_c_reads(c, device, case):
    values = read_image(image.encode(device)) | ODD_IMAGES[case]
    data = forced({tag: value for tag, value in values.items() if value is not None})
    try:
        accepted = bool(image.decode(data))
    except ValueError:
        accepted = False
    assert accepted == bool(c.ask(data))
