"""What a new row in the table of reading kinds, or in that of settings, must keep to."""

import dataclasses
import re

from pqmqtt._protocol import body, image
from pqmqtt._protocol.kinds import KINDS
from pqmqtt._protocol.settings import DEFAULTS, SETTINGS
from tools.support.paths import ROOT

C_NAMES = {"UINT16_MAX": "0xFFFF", "UINT32_MAX": "0xFFFFFFFF"}


def c_rows(header):
    text = (ROOT / "modules/pqmqtt/include/pqmqtt" / header).read_text()
    return [row.split(", ") for row in re.findall(r"^\tX\((.*)\)", text, re.MULTILINE)]


def test_c_has_the_same_kinds():
    in_c = {int(tag, 0): name.strip('"') for _, tag, name, _ in c_rows("readings.h")}
    assert in_c == {tag: kind.name for tag, kind in KINDS.items()}


def test_c_has_the_same_settings():
    in_c = {
        tuple(int(C_NAMES.get(word, word), 0) for word in (tag, least, most, default))
        for tag, member, least, most, default, *_ in c_rows("provision.h")
        if member != "mode"
    }
    assert in_c == {(each.tag, each.least, each.most, each.default) for each in SETTINGS.values()}


def test_a_built_in_kind_has_a_tag_and_a_name_of_its_own():
    assert set(KINDS) <= set(range(0x10, body.USER_TAGS.start))
    assert len({kind.name for kind in KINDS.values()}) == len(KINDS)


def test_released_topics_stay_where_they_are():
    named = {tag: kind.name for tag, kind in KINDS.items() if kind.named_in_topics}
    assert named == {0x10: "temperature", 0x11: "humidity", 0x12: "pressure", 0x13: "voltage"}


def test_a_settings_range_fits_its_size_and_holds_its_default():
    for each in SETTINGS.values():
        assert each.least <= each.default <= each.most < 256**each.size, each.name
        assert not each.words or (each.least, each.most) == (0, len(each.words) - 1), each.name


def test_no_setting_takes_the_tag_of_another_field(provision, tmp_path):
    provision("a")
    device = image.decode((tmp_path / "a.bin").read_bytes())
    bare, full = (
        image._values(dataclasses.replace(device, settings=each)) for each in ({}, DEFAULTS)
    )
    assert len(full) == len(bare) + len(SETTINGS)
