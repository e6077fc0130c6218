"""Decides who may ask, and tells browsers to run nothing but our own script."""

import base64
import hmac
import ipaddress
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Gate:
    """A page elsewhere can point its own name at this address, so only `names` are answered.

    It cannot do so with a number, and any may be ours behind a router.
    """

    app: ASGIApp
    names: Collection[str]
    token: str | None = field(repr=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(Headers(scope=scope)) or self.app)(scope, receive, marked)

    def _refusal(self, headers: Headers) -> Response | None:
        if not self._is_ours(headers.get("host", "").lower()):
            return PlainTextResponse(
                "To use this name, give `pqmqtt web` --allow-host NAME.\n", 400
            )
        if self.token and not hmac.compare_digest(_offered(headers), self.token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="pqmqtt", charset="UTF-8"'}
            return PlainTextResponse("Give the token as the password.\n", 401, challenge)
        return None

    def _is_ours(self, host: str) -> bool:
        name, _, port = host.rpartition(":")
        name = name if port.isdecimal() and name else host
        with suppress(ValueError):
            return ipaddress.ip_address(name.strip("[]")).is_loopback or self.token is not None
        return name.rstrip(".") in self.names


def _offered(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
