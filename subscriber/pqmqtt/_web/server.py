"""Listens, and serves the pages until it is stopped."""

import ipaddress
import os
import socket
from collections.abc import Callable, Iterable

import uvicorn

from pqmqtt._errors import Error
from pqmqtt._site.folder import Site
from pqmqtt._web.gate import Gate
from pqmqtt._web.routes import application

# Receiving comes first.
_NICENESS = 10


class NeedsToken(Error):
    pass


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    try:
        [(family, _, _, _, address), *_] = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise NeedsToken(f"other machines can reach {host}")
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        why = os.strerror(code) if (code := getattr(error, "errno", 0) or 0) > 0 else "no such host"
        raise Error(f"cannot listen at {host}:{port} ({why}): change --listen") from None


def serve(
    site: Site,
    listener: socket.socket,
    names: Iterable[str],
    token: str | None,
    stopping: Callable[[], bool],
) -> None:
    """uvicorn takes the signals over, so `stopping` only tells of one that came before."""
    os.nice(_NICENESS)
    app = Gate(application(site), {"localhost", *(name.lower() for name in names)}, token)
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_level="error",
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    if not stopping():
        uvicorn.Server(config).run([listener])
