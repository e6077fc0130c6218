"""Xiang and Li's tables of messages, beside runs of `pqmqtt measure`."""

import re
from collections import Counter
from collections.abc import Iterator

from pqmqtt._lab.runs import Figure
from tools.studies.reproduce import figures
from tools.studies.reproduce.cells import number
from tools.studies.reproduce.sources import Sources
from tools.studies.reproduce.sweeps import Setting, Source
from tools.studies.reproduce.xiang_li import floor_ms
from tools.support.markdown import table

_BATCHED = "ML-DSA-44"


def _text(value: object) -> str:
    """A run's own words, which must not end a cell or the page's markers, nor steer a terminal."""
    return re.sub(r"[\x00-\x20\x7f-\x9f|<>]+", " ", str(value)).strip()


def _short(value: float | None) -> str:
    """Three figures, or all those before the point."""
    if value is None:
        return "?"
    return number(value, 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2)


def _value(figure: Figure | None) -> str:
    return _short(figure.value) if figure else ""


def _bounded(figure: Figure | None) -> str:
    if figure is None or figure.low is figure.high is None:
        return _value(figure)
    return f"{_value(figure)} ({_short(figure.low)} to {_short(figure.high)})"


def _done(sources: Sources, setting: Setting) -> Iterator[Source]:
    for source in sources.runs:
        if setting in source.results and source.results[setting].status == "done":
            yield source


def sizes(sources: Sources) -> str:
    rows = []
    for scheme, papers in figures.XIANG_LI_BYTES.items():
        for payload, paper in zip(figures.PAYLOADS, papers, strict=True):
            setting, ours = Setting(scheme, payload), ["not measured", "", "", ""]
            for source in _done(sources, setting):
                if frame := source.figure(setting, "bytes.frame"):
                    wire = source.figure(setting, "bytes.wire")
                    ours = [number(frame.value), f"{frame.value - paper:+.0f}", _value(wire)]
                    ours.append(source.label)
                    break
            rows.append([scheme or "unsigned", payload, paper, *ours])
    headers = ["scheme", "payload", "paper", "our frame", "difference", "on our link", "counted on"]
    return table(headers, rows, 1)


def latency(sources: Sources) -> str:
    rows: list[list[object]] = []
    for scheme, (sign, network, verify, total) in figures.XIANG_LI_LATENCY.items():
        paper = [_short(sign), "", _short(network), _short(verify), _short(total)]
        least = floor_ms(figures.XIANG_LI_BYTES[scheme][1])
        rows.append([scheme, "paper, board", "", "", *paper, _short(least)])
        setting = Setting(scheme)
        for source in _done(sources, setting):
            found = source.results[setting].figures
            mean, frame = found.get("latency.mean"), found.get("bytes.frame")
            stages = []
            for name in ("queue", "sign", "send", "network", "verify"):
                stage = found.get(f"stage.{name}")
                apart = stage and mean and stage.time_base != mean.time_base
                stages.append(f"[{_value(stage)}, host]" if apart else _value(stage))
            least_ours = _short(floor_ms(frame.value, source.baud)) if frame and source.baud else ""
            count = (mean and mean.n) or ""
            rows.append([scheme, source.label, count, *stages, _bounded(mean), least_ours])
    headers = ["scheme", "source", "samples", "queue", "sign", "send", "network", "verify"]
    return table([*headers, "latency", "floor, modelled"], rows, 2)


def throughput(sources: Sources) -> str:
    rows = []
    for scheme, papers in figures.XIANG_LI_RATE.items():
        for payload, paper in zip(figures.PAYLOADS, papers, strict=True):
            found = [s.figure(Setting(scheme, payload), "rate.sustained") for s in sources.runs]
            rows.append([scheme, payload, paper, *(_bounded(f) or "not measured" for f in found)])
    return table(["scheme", "payload", "paper, board", *(s.label for s in sources.runs)], rows, 1)


def qos(sources: Sources) -> str:
    rows = []
    for source in sources.runs:
        for scheme in figures.XIANG_LI_LATENCY:
            levels = [Setting(scheme, qos=level) for level in range(3)]
            found = [each for each in levels if source in _done(sources, each)]
            for setting in found if len(found) > 1 else ():
                names = ("latency.mean", "rate.sustained")
                times = [_bounded(source.figure(setting, name)) for name in names]
                wire = _value(source.figure(setting, "bytes.wire"))
                rows.append([source.label, scheme, setting.qos, *times, wire])
    headers = ["source", "scheme", "QoS", "latency, ms", "samples a second", "bytes on the link"]
    return table(headers, rows, 2) or "No run has one cell at two QoS levels."


def batching(sources: Sources) -> str:
    paper = figures.XIANG_LI_TIME[_BATCHED]["sign"][0]
    rows = [["paper, modelled", n, 1, _short(paper / n), "", "", ""] for n in (1, 10)]
    for source in sources.runs:
        for setting, result in sorted(source.results.items()):
            if setting._replace(batch=1) == Setting(_BATCHED) and result.status == "done":
                found = result.figures
                sign = found.get("stage.sign")
                share = _short(sign.value / setting.batch) if sign else ""
                rest = [_bounded(found.get(name)) for name in ("latency.mean", "rate.sustained")]
                wire = _value(found.get("bytes.wire"))
                rows.append(
                    [source.label, setting.batch, f"{result.cell.rate:g}", share, *rest, wire]
                )
    headers = ["source", "batch", "offered a second", "signing ms a sample", "latency, ms"]
    return table([*headers, "samples a second", "link bytes a sample"], rows, 1)


def provenance(sources: Sources) -> str:
    """Where each source's figures come from, and which of its cells have none."""
    rows, notes = [], []
    for source in sources.runs:
        machine = source.manifest.machine
        where = ", ".join(
            f"{name} {machine[name]}" for name in ("cores", "load") if name in machine
        )
        done = [each.figures for each in source.results.values() if each.status == "done"]
        counts = sorted({round(f["samples.offered"].value) for f in done if "samples.offered" in f})
        place = [machine.get("processor", ""), where]
        rows.append([source.label, *map(_text, place), len(done), " or ".join(map(str, counts))])
        missing = Counter(
            f"{each.cell.signature or 'unsigned'} on {source.label}, {each.status}: {each.reason}"
            for each in source.results.values()
            if each.status != "done"
        )
        notes += [f"- {_text(why)} ({cells} of its cells)" for why, cells in missing.items()]
    headers = ["source", "host's processor", "at the start", "cells", "samples in a cell"]
    return "\n\n".join(filter(None, [table(headers, rows, 3), "\n".join(notes)]))
