"""The view for a terminal: the latest samples and notices, redrawn in place."""

import time
from collections import deque

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pqmqtt._protocol.body import Number, Opaque
from pqmqtt._protocol.kinds import Kinds
from pqmqtt._protocol.receiver import Confirmed, Rejected
from pqmqtt._protocol.shares import SHARES
from pqmqtt._store import Outcome
from pqmqtt._subscriber import events
from pqmqtt._views import records
from pqmqtt._views.summary import Summary
from pqmqtt._views.table import printable, summary_table, totals

_REDRAW_S = 0.25
_SAMPLES_SHOWN = 12
_NOTICES_SHOWN = 5
_READINGS_SHOWN = 8


class LiveView:
    """Gaps, conflicts and outages are printed above it, so that they stay on the screen."""

    def __init__(
        self, kinds: Kinds, summary: Summary, source: str, console: Console | None = None
    ) -> None:
        self._kinds = kinds
        self._summary = summary
        self._source = source
        self._console = console or Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stderr=False)
        self._samples: deque[events.Stored] = deque(maxlen=_SAMPLES_SHOWN)
        self._notices: deque[Text] = deque(maxlen=_NOTICES_SHOWN)
        self._stale = False
        self._redraw_at = 0.0

    def show(self, batch: list[events.Event]) -> None:
        for event in batch:
            self._take(event)
            self._stale = True
        if self._stale and time.monotonic() >= self._redraw_at:
            self._redraw()

    def finish(self) -> None:
        self._redraw()
        self.close()
        self._console.print(summary_table(self._summary.record()))

    def close(self) -> None:
        self._live.stop()

    def _take(self, event: events.Event) -> None:
        match event:
            case events.Stored():
                self._samples.append(event)
            case events.Ready():
                self._console.print(_line(f"listening at {self._source}; Ctrl-C ends", "dim"))
            case events.Shares(served, subscribers):
                text = f"serving {len(served)} of {SHARES} shares; subscribers: {subscribers}"
                self._console.print(_line(text, "dim"))
            case events.Trouble(_, ok, message):
                self._console.print(_line(message, "green" if ok else "bold red"))
            case events.GapReported(device, gap):
                span = f"{gap.first_boot}:{gap.first_count} to {gap.last_boot}:{gap.last_count}"
                text = f"{device}: gap from {span}; its full outbox dropped {gap.dropped:,}"
                self._console.print(_line(text, "yellow"))
            case events.SeenAgain(device, sample, Outcome.CONFLICT):
                text = f"{device}: conflict, as {sample.boot}:{sample.number} came with other bytes"
                self._console.print(_line(text, "bold red"))
            case events.AlertChanged(alert):
                style = "bold red" if alert.cleared_us is None else "green"
                self._console.print(_line(records.alert(alert, self._kinds)["message"], style))
            case events.Cloned(device):
                self._notices.append(_line(f"{device}: {records.CLONED}", "bold red"))
            case Rejected(device, reason, detail):
                self._notices.append(_line(f"{device}: rejected, {reason} ({detail})", "red"))
            case events.Suppressed(reasons, devices):
                worst = f", led by {next(iter(devices))}" if devices else ""
                text = f"{sum(reasons.values()):,} more frames rejected{worst}"
                self._notices.append(_line(text, "red"))
            case events.CommandChanged(command):
                text = f"{command.device}: {command.summary}: {command.state}"
                self._notices.append(_line(text, "cyan"))
            case events.Rotated(device, key_id) | events.Recovered(device, key_id):
                self._notices.append(_line(f"{device}: now uses key {key_id}", "cyan"))
            case Confirmed():
                kem = event.kem + (" with X25519" if event.hybrid else "")
                self._notices.append(_line(f"{event.device}: new session, {kem}", "dim"))

    def _redraw(self) -> None:
        self._live.start()
        self._live.update(self._picture(), refresh=True)
        self._stale = False
        self._redraw_at = time.monotonic() + _REDRAW_S

    def _picture(self) -> RenderableType:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for heading in ("device", "sample", "mode"):
            table.add_column(heading, no_wrap=True)
        for heading in ("QoS", "bytes", "latency ms"):
            table.add_column(heading, justify="right", no_wrap=True)
        table.add_column("readings")
        for event in self._samples:
            sample, delivery = event.sample, event.delivery
            readings = "  ".join(map(self._reading, sample.readings[:_READINGS_SHOWN]))
            table.add_row(
                event.device,
                f"{sample.boot}:{sample.number}",
                Text(delivery.mode.label, "green" if delivery.signed else "yellow"),
                str(delivery.qos),
                f"{delivery.size:,}",
                _latency(event),
                Text(printable(readings), no_wrap=True, overflow="ellipsis"),
            )
        return Group(table, *self._notices, Text(totals(self._summary.record())))

    def _reading(self, each: Number | Opaque) -> str:
        if isinstance(each, Opaque):
            return f"0x{each.tag:02x}: {len(each.value)} B"
        kind = self._kinds.get(each.tag)
        value = records.decimal(each.millionths)
        if kind and kind.unit:
            return f"{value} {kind.unit}"
        return f"{kind.name if kind else hex(each.tag)}: {value}"


def _line(text: str, style: str) -> Text:
    return Text(f"{time.strftime('%H:%M:%S')} {printable(text)}", style)


def _latency(event: events.Stored) -> str:
    if event.latency_us is None:
        return "-"
    error = event.latency_error_us
    return f"{event.latency_us / 1000:,.1f}" + ("" if error is None else f" ±{error / 1000:,.1f}")
