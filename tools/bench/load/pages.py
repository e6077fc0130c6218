"""A `pqmqtt web` process, and viewers that ask it as often as the pages' own script would."""

import subprocess
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib import request

from pqmqtt._site.folder import Site
from tools.bench.load.stack import PQMQTT
from tools.support.paths import ToolError
from tools.support.server import free_port


@contextmanager
def serving(site: Site) -> Iterator[str]:
    """Gives its address, once it answers."""
    command = [*PQMQTT, "web", "--site", str(site.folder), "--listen", str(port := free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise ToolError("the pages cannot be served")
            get(f"{(address := f'http://127.0.0.1:{port}')}/static/page.js")
            yield address
        finally:
            process.kill()


def get(url: str) -> tuple[str, float]:
    """The page, and the seconds that page.js would wait before asking again."""
    with request.build_opener(request.ProxyHandler({})).open(url) as answer:
        spent_s = float(answer.headers["Server-Timing"].partition("dur=")[2]) / 1000
        return answer.read().decode(), min(max(2, 50 * spent_s), 30)


@contextmanager
def kept_open(urls: Sequence[str]) -> Iterator[None]:
    """They start at even shares of their pauses, as if each had long been open."""
    closed = threading.Event()

    def view(url: str, pause_s: float) -> None:
        while not closed.wait(pause_s):
            pause_s = get(url)[1]

    first_s = [get(url)[1] * at / len(urls) for at, url in enumerate(urls, 1)]
    with ThreadPoolExecutor(len(urls)) as pool:
        viewers = pool.map(view, urls, first_s)
        try:
            yield
        finally:
            closed.set()
        list(viewers)
