"""An audit's coverage, as records and as sentences."""

from collections.abc import Iterator, Mapping
from datetime import tzinfo
from typing import NamedTuple

from pqmqtt._evidence.coverage import Break, Coverage
from pqmqtt._protocol import durations
from pqmqtt._protocol.kinds import Kinds, kind_of, title
from pqmqtt._views import records, times
from pqmqtt._views.records import Record


class Doubt(NamedTuple):
    """A reason why the record may not be whole."""

    kind: str
    device: str | None
    detail: str


def _place(found: Break, where: tzinfo) -> str:
    before, after = found.before, found.after
    text = "between {}:{} and {}:{}".format(*before.last, *after.first)
    if before.last_us and after.first_us:
        text += f", {times.text(before.last_us, where)} to {times.text(after.first_us, where)}"
    return text


def doubts(devices: Mapping[str, Coverage], where: tzinfo) -> Iterator[Doubt]:
    if not devices:
        yield Doubt("empty", None, "the file holds no verified sample")
    for name, each in devices.items():
        if not each.samples:
            yield Doubt("empty", name, "the file holds no verified sample of it in the period")
        for found in each.breaks():
            if found.missing:
                yield Doubt("hole", name, f"{found.missing:,} missing {_place(found, where)}")
            if found.unproved:
                detail = f"nothing signed says how far a boot got, {_place(found, where)}"
                yield Doubt("open-boot", name, detail)
        if each.samples and not each.shows_start:
            yield Doubt("open-start", name, "no sample is from before the period's start")
        if each.samples and not each.shows_end:
            yield Doubt("open-end", name, "no sample is from after the period's end")


def record(name: str, each: Coverage, kinds: Kinds) -> Record:
    breaks, (silent_us, silence_us) = each.breaks(), each.silence() or (None, None)
    return {
        "device": name,
        "first_us": each.first_us,
        "last_us": each.last_us,
        "samples": each.samples,
        "undated": each.undated,
        "holes": sum(found.missing > 0 for found in breaks),
        "missing": sum(found.missing for found in breaks),
        "gaps": sum(found.declared > 0 for found in breaks),
        "dropped": sum(found.declared for found in breaks),
        "longest_silence_us": silence_us,
        "longest_silence_from_us": silent_us,
        "readings": [
            {
                "kind": kind_of(kinds, tag).name,
                "index": channel,
                "min": least / 10**6,
                "max": most / 10**6,
            }
            for (tag, channel), (least, most) in sorted(each.ranges.items())
        ],
    }


def facts(name: str, each: Coverage, kinds: Kinds, where: tzinfo) -> list[tuple[str, str]]:
    found = record(name, each, kinds)
    period = silence = "unknown"
    if each.first_us and each.last_us:
        period = f"{times.text(each.first_us, where)} to {times.text(each.last_us, where)}"
    if longest := each.silence():
        silence = f"{durations.exactly(longest[1])}, from {times.text(longest[0], where)}"
    undated = f", of which {each.undated:,} have no date" if each.undated else ""
    holes, gaps = found["holes"], found["gaps"]
    return [
        ("period", period),
        ("samples", f"{each.samples:,}{undated}"),
        ("holes", f"{holes:,}, with {found['missing']:,} samples missing" if holes else "none"),
        ("declared gaps", f"{gaps:,}, with up to {found['dropped']:,} dropped" if gaps else "none"),
        ("longest silence", silence),
        *(
            (
                title(kinds, *key),
                f"{records.decimal(low)} to {records.quantity(high, key[0], kinds)}",
            )
            for key, (low, high) in sorted(each.ranges.items())
        ),
    ]
