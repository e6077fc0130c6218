"""One JSON object a line, for programs."""

import json
import sys

from rich.console import Console

from pqmqtt._protocol.kinds import Kinds
from pqmqtt._subscriber.events import AlertChanged, Event, Trouble
from pqmqtt._views import records
from pqmqtt._views.summary import Summary
from pqmqtt._views.table import printable, summary_table


def _say(message: str) -> None:
    print(f"pqmqtt: {printable(message)}", file=sys.stderr, flush=True)


class JsonLines:
    def __init__(self, kinds: Kinds, summary: Summary) -> None:
        self._kinds = kinds
        self._summary = summary

    def show(self, events: list[Event]) -> None:
        if not events:
            return
        print("\n".join(records.lines(events, self._kinds)), flush=True)
        for each in events:
            if isinstance(each, Trouble):
                _say(each.message)
            elif isinstance(each, AlertChanged):
                _say(records.alert(each.alert, self._kinds)["message"])

    def finish(self) -> None:
        record = self._summary.record()
        print(json.dumps(record), flush=True)
        Console(stderr=True, highlight=False).print(summary_table(record))

    def close(self) -> None:
        pass
