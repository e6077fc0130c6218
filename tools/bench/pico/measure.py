"""The real firmware's latency and drain rate, by the method in docs/results/latency.md."""

from collections import Counter
from dataclasses import dataclass

from tools.emulators.vpico.remote import Event, Remote
from tools.emulators.vpico.stack import Stack
from tools.emulators.vpico.symbols import Symbols
from tools.support.paths import ToolError

BITS_PER_BYTE = 10
STAGES = ("queue", "sign", "seal", "send")
# Longer than any likely signature, so that no sample waits for the one before.
INTERVAL_S = 2
FILL_INTERVAL_S = 0.005
SAMPLE_HEADER_BYTES, READING_BYTES = 16, 12


@dataclass(frozen=True)
class Latency:
    """One value for each sample, in milliseconds."""

    total: list[float]
    stages: dict[str, list[float]]
    floor: list[float]
    attempts: list[int]
    profile: Counter[str]


@dataclass(frozen=True)
class Drain:
    samples: int
    sample_bytes: int
    frames: int
    wire_bytes: int
    seconds: float
    byte_rate: float
    profile: Counter[str]

    @property
    def share(self) -> float:
        return self.sample_bytes / self.seconds / self.byte_rate


def _byte_rate(pico: Remote) -> float:
    return float(pico.ask("status")["modem_baud"]) / BITS_PER_BYTE


def _frames_with_samples(pico: Remote) -> list[Event]:
    """Only these go at the device's QoS."""
    return [event for event in pico.seen("publish") if event["qos"] > 0]


def _profile(stack: Stack) -> Counter[str]:
    """Microseconds in each function, since the last call."""
    answer, symbols = stack.pico.ask("profile"), Symbols(stack.image.elf)
    spent: Counter[str] = Counter()
    for place, count in answer["samples"].items():
        name = symbols.name_at(int(place)) if place.isdigit() else f"({place})"
        spent[name] += count * answer["period_us"]
    return spent


def latency(stack: Stack, mode: str, samples: int, dialect: str = "2") -> Latency:
    # The long time-out keeps a slow host from causing a resend.
    settings = ["--modes", mode, "--interval", str(INTERVAL_S), "--timeout", "600"]
    pico = stack.provision(settings, ["--esp-at", dialect])
    pico.until("conversion")
    _profile(stack)
    # The first sample shares the link with the session's first probes, and is left out.
    wanted = samples + 1
    stack.run_until(lambda: len(stack.heard("timing")) >= wanted, 60 + 2 * wanted * INTERVAL_S, 5)
    timings, frames = stack.heard("timing")[:wanted], _frames_with_samples(pico)[:wanted]
    for number, (timing, frame) in enumerate(zip(timings, frames, strict=True)):
        found = (timing["count"], timing["samples"], 2 * timing["bytes"])
        if found != (number, 1, len(frame["payload"])):
            raise ToolError(f"sample {number} was sent again or batched: run it on a quieter host")

    # Samples are due on a fixed grid, which the promptest of the ADC's conversions marks.
    step_us = INTERVAL_S * 1e6
    start_us = min(e["time_us"] - n * step_us for n, e in enumerate(pico.seen("conversion")))
    total = [
        (frame["last_byte_us"] - start_us - n * step_us) / 1e3 for n, frame in enumerate(frames)
    ]
    rate = _byte_rate(pico)
    return Latency(
        total=total[1:],
        stages={stage: [timing[f"{stage}_ms"] for timing in timings[1:]] for stage in STAGES},
        floor=[1e3 * frame["packet_bytes"] / rate for frame in frames[1:]],
        attempts=[timing["attempts"] for timing in timings[1:]],
        profile=_profile(stack),
    )


def drain(stack: Stack, samples: int, dialect: str = "2") -> Drain:
    """Fills the outbox offline at a high rate, and drains it under the default settings."""
    pico = stack.provision(["--interval", str(FILL_INTERVAL_S)])
    pico.until("conversion")
    pico.do("swallow")
    pico.do("access-point", up=False)
    stack.run_until(lambda: len(pico.seen("conversion")) > samples + 100, 3600, 1)

    pico = stack.provision(["--interval", "1"], ["--esp-at", dialect])
    pico.until("publish", payload="^02")
    started = pico.until("downlink")["time_us"] / 1e6
    _profile(stack)
    stack.run_until(lambda: len(stack.heard("sample")) >= samples, 3600, 0.02)
    committed = stack.heard("sample")
    return Drain(
        samples=len(committed),
        sample_bytes=sum(
            SAMPLE_HEADER_BYTES + READING_BYTES * len(sample["readings"]) for sample in committed
        ),
        frames=len(frames := _frames_with_samples(pico)),
        wire_bytes=sum(frame["packet_bytes"] for frame in frames),
        seconds=pico.seconds - started,
        byte_rate=_byte_rate(pico),
        profile=_profile(stack),
    )
