"""What each address answers."""

import functools
import json
import tempfile
import threading
import time
from argparse import ArgumentTypeError
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, tzinfo
from typing import IO, Any
from urllib.parse import unquote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from pqmqtt._errors import Error
from pqmqtt._evidence import evidence_file
from pqmqtt._protocol.model import DEVICE_NAME, SystemClock
from pqmqtt._site.folder import Site
from pqmqtt._store import Selection
from pqmqtt._store.store import Store
from pqmqtt._views import glance, pages, spreadsheet, times, traffic
from pqmqtt._views.glance import Glance, State
from pqmqtt._views.history import History

_RANGES = {"10min": "10 minutes", "1h": "Hour", "24h": "Day", "7d": "Week"}
_LONG_RANGES = _RANGES | {"30d": "Month", "1y": "Year"}
_TYPES = {"page.css": "text/css", "page.js": "text/javascript"}
_ALERTS_SHOWN = 20
# Open pages share a look at the fleet until it is this many times as old as it took to make.
_SHARED_FOR = 20


@functools.lru_cache(maxsize=64)
def _zone_called(name: str) -> tzinfo:
    with suppress(ArgumentTypeError):
        return times.zone(name)
    return UTC


def _zone(request: Request) -> tzinfo:
    return _zone_called(unquote(request.cookies.get("pqmqtt_zone", "UTC"))[:64])


def _page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    text = pages.render(template, zone=_zone(request), path=request.url.path, **values)
    return HTMLResponse(text, status)


def _range(request: Request, usual: str) -> tuple[dict[str, str], int, int]:
    """What was asked, and the instants that it means."""
    asked = {key: text for key in ("since", "until") if (text := request.query_params.get(key))}
    asked.setdefault("since", usual)
    try:
        ends = {key: times.instant(text, _zone(request)) for key, text in asked.items()}
    except ArgumentTypeError as error:
        raise HTTPException(400, f"{error}.") from None
    since_us, until_us = ends["since"], ends.get("until", SystemClock().unix_us())
    if since_us >= until_us:
        raise HTTPException(400, "The range ends before it starts: go back and change it.")
    return asked, since_us, until_us


def _timed(answer: Callable[[Request], Response]) -> Callable[[Request], Response]:
    """By this a page knows how often it may ask."""

    def timed(request: Request) -> Response:
        started = time.thread_time()
        response = answer(request)
        response.headers["Server-Timing"] = f"cpu;dur={(time.thread_time() - started) * 1000:.0f}"
        return response

    return timed


class _Pages:
    """Each request runs on a thread, with a connection of its own."""

    def __init__(self, site: Site) -> None:
        self._site, self._kinds = site, site.config.kinds
        self._looking = threading.Lock()
        self._fresh_until = 0.0
        self._look: tuple[list[Glance], dict[str, Any]] = [], {}

    def _surroundings(self, store: Store) -> dict[str, Any]:
        now_us, problem = SystemClock().unix_us(), self._site.rules()[1]
        return {
            "now_us": now_us,
            "kinds": self._kinds,
            "running": store.is_claimed(),
            "problem": problem,
        }

    def _fleet(self) -> tuple[list[Glance], dict[str, Any]]:
        with self._looking:
            if time.monotonic() >= self._fresh_until:
                started = time.thread_time()
                with self._site.open_store() as store:
                    around = self._surroundings(store)
                    self._look = (
                        glance.fleet(store, self._site.rules()[0], around["now_us"]),
                        around,
                    )
                spent_s = time.thread_time() - started
                self._fresh_until = time.monotonic() + (
                    _SHARED_FOR * spent_s if spent_s > 0.02 else 0
                )
            return self._look

    def _device(self, store: Store, request: Request) -> Glance:
        name, rules = request.path_params["name"], self._site.rules()[0]
        if DEVICE_NAME.fullmatch(name):
            for found in glance.fleet(store, rules, SystemClock().unix_us(), name):
                return found
        raise HTTPException(404, "No device of that name is enrolled.")

    def fleet(self, request: Request) -> Response:
        (devices, around), only = self._fleet(), request.query_params.get("state")
        counts = Counter(dict.fromkeys(State, 0) if devices else ())
        counts.update(each.state for each in devices)
        return _page(
            request,
            "fleet.html",
            devices=[each for each in devices if only in (None, each.state)],
            counts=counts,
            troubled=counts.total() - counts[State.OK] - counts[State.REVOKED],
            only=only,
            **around,
        )

    def api(self, _: Request) -> Response:
        return JSONResponse([glance.record(each, self._kinds) for each in self._fleet()[0]])

    def device(self, request: Request) -> Response:
        asked, since_us, until_us = _range(request, "24h")
        history = History(since_us, until_us)
        with self._site.open_store() as store:
            device, around = self._device(store, request), self._surroundings(store)
            for points in store.samples.points(device.pulse.name, since_us, until_us):
                history.add(points)
            alerts = store.alerts.newest(_ALERTS_SHOWN, device.pulse.name)
        return _page(
            request,
            "device.html",
            device=device,
            charts=history.charts(device.limits, _zone(request)),
            alerts=alerts,
            ranges=_LONG_RANGES,
            asked=asked,
            since_us=since_us,
            until_us=until_us,
            **around,
        )

    def download(self, request: Request) -> Response:
        """The file is made whole first, so that a failure is never a short download."""
        asked, since_us, until_us = _range(request, "24h")
        with ExitStack() as stack, self._site.open_store() as store:
            name, form = self._device(store, request).pulse.name, request.url.path.split("/")[-1]
            which = Selection(frozenset([name]), since_us, until_us if "until" in asked else None)
            file = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline=""))
            if as_csv := form.endswith(".csv"):
                # Without it, Excel reads "°C" as two other letters.
                file.write("\ufeff")
                spreadsheet.write_wide(file, store.samples.read(which), self._kinds, _zone(request))
            else:
                lines = evidence_file.export(store, self._kinds, which)
                file.writelines(f"{json.dumps(line)}\n" for line in lines)
            stack.pop_all()
        return StreamingResponse(
            _chunks(file),
            headers={"Content-Disposition": f'attachment; filename="{name}-{form}"'},
            media_type="text/csv" if as_csv else "application/jsonl",
        )

    def traffic(self, request: Request) -> Response:
        asked, since_us, _ = _range(request, "1h")
        with self._site.open_store() as store:
            levels = store.traffic.since(since_us)
        rows = traffic.rows(levels.values(), SystemClock().unix_us())
        return _page(
            request, "traffic.html", levels=levels, rows=rows, ranges=_RANGES, asked=asked["since"]
        )


def _chunks(file: IO[str]) -> Iterator[str]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 16), "")


def _static(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _TYPES:
        raise HTTPException(404)
    return Response(pages.static(name), media_type=_TYPES[name])


def _failure(request: Request, error: Exception) -> Response:
    status, message = (
        (error.status_code, error.detail) if isinstance(error, HTTPException) else (503, str(error))
    )
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": message}, status)
    return _page(request, "error.html", status, message=message)


def application(site: Site) -> Starlette:
    served = _Pages(site)
    answers: dict[str, Callable[[Request], Response]] = {
        "/": served.fleet,
        "/api/devices": served.api,
        "/devices/{name}": served.device,
        "/devices/{name}/samples.csv": served.download,
        "/devices/{name}/evidence.jsonl": served.download,
        "/traffic": served.traffic,
        "/static/{name}": _static,
    }
    return Starlette(
        routes=[Route(path, _timed(answer)) for path, answer in answers.items()],
        exception_handlers=dict.fromkeys((HTTPException, Error), _failure),
    )
