"""Runs broker, subscriber and three devices on loopback, one device for each QoS level."""

import argparse
import json
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import rich

from pqmqtt._views.table import summary_table
from tools import demo_update, firmware
from tools.emulators import vpico
from tools.emulators.avr import node
from tools.support import hostbuild
from tools.support.mosquitto import Mosquitto
from tools.support.paths import ToolError
from tools.support.server import free_port

Event = dict[str, Any]
Command = Sequence[str | Path]

PQMQTT = (sys.executable, "-m", "pqmqtt")
DEVICES = {f"sensor-qos{qos}": qos for qos in range(3)}
INTERVAL_S = {"host": 0.1, "native_sim": 0.1, "rpi_pico": 0.5, "avr": 1}
SUFFIXES = {"rpi_pico": "uf2", "avr": "hex"}
WHAT_RUNS = {
    "host": "the Linux publisher, with a simulated sensor",
    "native_sim": "the Zephyr application on native_sim, where computing takes no time",
    "rpi_pico": "the Pico's firmware image on the virtual Pico, in emulated time",
    "avr": "the 8-bit node under simavr, which seals its samples and does not sign them",
}
PATIENCE_S = 120
LIMITS = '\n[[limits]]\nkind = "temperature"\nmin = 19\nmax = 23\nfor = "2s"\n'
# A Pico's link is this, or a modem's version of ESP-AT.
SERIAL = "serial"
DIALECTS = ("1.6", "1.7", "2")


def port_of(image: Path) -> Path:
    return image.with_suffix(".port")


def build(board: str, samples: int | None, link: str | None) -> Callable[[Path], Command]:
    """Builds the device. Returns what makes its command line from a provisioning image."""
    if board == "host":
        program = hostbuild.build("pqmqtt-publisher", "release")
        options = ["--simulate", *(["--count", str(samples)] if samples else [])]
        return lambda image: [program, "--image", image, "--storage", f"{image}.storage", *options]
    if board == "avr":
        words = node.command()
        return lambda image: [*words, image]
    if link == SERIAL:
        uf2 = firmware.build(board, SERIAL).uf2
        return lambda image: vpico.command(uf2, image, "--serial", port_of(image))
    built = firmware.build(board)
    if board == "rpi_pico":
        dialect = ["--esp-at", link] if link else []
        return lambda image: vpico.command(built.uf2, image, *dialect)

    def on_native_sim(image: Path) -> Command:
        flash = image.with_suffix(".flash")
        firmware.write_flash(flash, image.read_bytes())
        return [built.exe, f"--flash={flash}"]

    return on_native_sim


@contextmanager
def running(
    command: Command, stdout: IO[bytes] | int, stderr: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def follow(lines: Iterable[bytes]) -> Iterator[Event]:
    """The subscriber's events, until it ends. Raises if no sample comes for too long."""
    waiting: queue.Queue[bytes] = queue.Queue()

    def read() -> None:
        for line in lines:
            waiting.put(line)
        waiting.put(b"")

    threading.Thread(target=read, daemon=True).start()
    deadline = time.monotonic() + PATIENCE_S
    try:
        while line := waiting.get(timeout=max(0, deadline - time.monotonic())):
            event = json.loads(line)
            if event["event"] == "sample":
                deadline = time.monotonic() + PATIENCE_S
            show(event)
            yield event
    except queue.Empty:
        raise ToolError(f"no sample came for {PATIENCE_S} seconds") from None


def is_verified(sample: Event) -> bool:
    """By its signature, or in the one mode that has none, by its seal."""
    return bool(sample["signed"] or sample["mode"] == "sealed")


def show(event: Event) -> None:
    if event["event"] == "session":
        print(f"{event['device']}  session: {event['kem']}")
    elif event["event"] == "rejected":
        print(f"{event['device']}  rejected: {event['reason']}")
    elif event["event"] == "sample":
        readings = "  ".join(f"{each['kind']} {each['value']:.2f}" for each in event["readings"])
        latency = "" if event["latency_ms"] is None else f"  {event['latency_ms']:.1f} ms"
        verdict = "verified" if is_verified(event) else "UNSIGNED"
        print(
            f"{event['device']}  #{event['count']:<3} {verdict}  {readings}  "
            f"{event['bytes']} B{latency}"
        )
    sys.stdout.flush()


def unverified(events: list[Event], samples: int) -> set[tuple[str, int]]:
    """Those of each device's first samples, and of any later one, that are not verified."""
    stored = {(e["device"], e["count"]): is_verified(e) for e in events if e["event"] == "sample"}
    wanted = {(name, count) for name in DEVICES for count in range(samples)}
    return {key for key in wanted | stored.keys() if not stored.get(key)}


def is_complete(board: str, events: list[Event], samples: int) -> bool:
    timed = {event["device"] for event in events if event["event"] == "timing"}
    # An 8-bit node sends no timing reports.
    return (timed == DEVICES.keys() or board == "avr") and not unverified(events, samples)


def provision(board: str, site: Path, broker: Mosquitto, name: str, link: str | None) -> Path:
    image = site.parent / f"{name}.{SUFFIXES.get(board, 'bin')}"
    settings = ["--qos", str(DEVICES[name]), "--interval", str(INTERVAL_S[board])]
    if link != SERIAL:
        settings += ["--ssid", "demo", "--open-wifi"]
    where: Command = ["--site", site, "--broker", broker.url, "--output", image]
    hostbuild.run([*PQMQTT, "provision", name, *where, *settings])
    return image


def show_pages(site: Path, subscriber: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    """Until it is interrupted."""
    for name, qos in DEVICES.items():
        label = [name, f"Fridge {qos + 1}", "--location", f"QoS {qos}"]
        hostbuild.run([*PQMQTT, "label", *label, "--site", site])
    web: Command = [*PQMQTT, "web", "--site", site, "--listen", str(free_port())]
    with running(web, subprocess.PIPE, log) as server, suppress(KeyboardInterrupt):
        assert server.stdout is not None
        assert subscriber.stdout is not None
        if not (address := server.stdout.readline().decode().strip()):
            raise ToolError("the pages cannot be served")
        print(f"{address} until Ctrl-C. The limits are in {site / 'site.toml'}", flush=True)
        for line in subscriber.stdout:
            if (event := json.loads(line))["event"] == "alert":
                print(event["message"], flush=True)
        raise ToolError("the subscriber ended early")


def run(
    board: str, samples: int | None, link: str | None, folder: Path, log: IO[bytes]
) -> list[Event]:
    """Returns the subscriber's events. What else it and the devices print goes to `log`.

    With no number of `samples` it shows the web pages instead, and returns none.
    """
    print(f"Building {WHAT_RUNS[board]}", flush=True)
    device_command = build(board, samples, link)
    site = folder / "site"
    hostbuild.run([*PQMQTT, "init", "--site", site])
    if samples is None:
        with (site / "site.toml").open("a") as config:
            config.write(LIMITS)
    events: list[Event] = []
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto())
        print(f"Mosquitto is listening at {broker.url}", flush=True)
        images = [provision(board, site, broker, name, link) for name in DEVICES]
        if link == SERIAL:
            print("Each board reaches it over USB, through `pqmqtt bridge`", flush=True)
            for image in images:
                bridge: Command = [*PQMQTT, "bridge", port_of(image), "--broker", broker.url]
                stack.enter_context(running(bridge, log, log))
        subscribe: Command = [*PQMQTT, "subscribe", "--site", site, "--broker", broker.url]
        flags = ["--json", "--emulated"] if board in ("rpi_pico", "avr") else ["--json"]
        subscriber = stack.enter_context(running([*subscribe, *flags], subprocess.PIPE, log))
        assert subscriber.stdout is not None
        devices = stack.enter_context(ExitStack())
        if samples is None:
            for image in images:
                devices.enter_context(running(device_command(image), log, log))
            show_pages(site, subscriber, log)
            return []
        for event in follow(subscriber.stdout):
            events.append(event)
            if event["event"] == "ready":
                for image in images:
                    devices.enter_context(running(device_command(image), log, log))
            elif event["event"] in ("sample", "timing") and is_complete(board, events, samples):
                devices.close()
                subscriber.terminate()
    if not events or events[-1]["event"] != "summary":
        raise ToolError("the subscriber ended early")
    return events


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board", choices=WHAT_RUNS, default="host")
    parser.add_argument("--samples", type=int, default=12, help="from each device (default 12)")
    parser.add_argument("--web", action="store_true", help="show the web pages, until Ctrl-C")
    parser.add_argument("--update", action="store_true", help="update the Pico's firmware instead")
    link = parser.add_mutually_exclusive_group()
    link.add_argument("--esp-at", dest="link", choices=DIALECTS, help="the Pico's modem")
    link.add_argument(
        "--serial", dest="link", action="store_const", const=SERIAL, help="USB, and no modem"
    )
    arguments = parser.parse_args()
    if (arguments.link or arguments.update) and arguments.board != "rpi_pico":
        parser.error("--esp-at, --serial and --update are for the Pico: add BOARD=rpi_pico")
    if arguments.update and (arguments.link or arguments.web):
        parser.error("--update is a demo of its own: leave out the other options")
    if arguments.samples < 1:
        parser.error("--samples must be at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with tempfile.TemporaryDirectory(prefix="pqmqtt-demo-") as name:
        log = Path(name) / "log"
        try:
            with log.open("ab") as file:
                if arguments.update:
                    demo_update.run(Path(name))
                    return 0
                samples = None if arguments.web else arguments.samples
                events = run(arguments.board, samples, arguments.link, Path(name), file)
        except (ToolError, TimeoutError, KeyboardInterrupt) as error:
            for line in log.read_text(errors="replace").splitlines()[-20:]:
                print(line, file=sys.stderr)
            print(f"demo: {str(error) or 'interrupted'}", file=sys.stderr)
            return 1

    if arguments.web:
        return 0
    summary = events[-1]
    rich.print(summary_table(summary))
    if unverified(events, arguments.samples) or summary["rejected"] or summary["conflicts"]:
        print("demo: not every sample was verified", file=sys.stderr)
        return 1
    print(f"All {summary['samples']} samples were verified.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
