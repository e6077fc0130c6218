"""One attempt to deliver one alert. No error repeats an address, which may hold a secret."""

import base64
import json
import logging
from typing import Any
from urllib.parse import unquote, urlsplit

from pqmqtt._errors import Error, install
from pqmqtt._site.rules import WEBHOOK, Rules
from pqmqtt._views.records import Record

TEST = {
    "event": "alert",
    "id": 0,
    "device": None,
    "alert": "test",
    "state": "raised",
    "message": "This is a test of pqmqtt's alerts.",
}

_PATIENCE_S = 10


def send(sink: str, rules: Rules, alert: Record) -> None:
    if sink == WEBHOOK:
        _post(rules.webhook or "", alert)
    else:
        _notify(rules.apprise, alert)


def _post(url: str, alert: Record) -> None:
    # Imported late, since they would slow the start of every other command.
    from http.client import HTTPException
    from urllib import error, request

    class NoRedirect(request.HTTPRedirectHandler):
        """urllib would follow with a GET, and report success for an alert that nobody got."""

        def redirect_request(self, *_: Any, **__: Any) -> None:
            return None

    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "pqmqtt"}
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    post = request.Request(
        parts._replace(netloc=host).geturl(), json.dumps(alert).encode(), headers
    )
    try:
        request.build_opener(NoRedirect).open(post, timeout=_PATIENCE_S).close()
    except error.HTTPError as refusal:
        refusal.close()
        raise Error(f"the webhook at {host} answers {refusal.code}: check its address") from None
    except (OSError, HTTPException, ValueError) as failure:
        cause = getattr(failure, "reason", failure)
        why = cause.strerror or cause if isinstance(cause, OSError) else "its answer is not HTTP"
        raise Error(f"the webhook at {host} fails ({why}): check its address") from None


def _notify(urls: tuple[str, ...], alert: Record) -> None:
    try:
        import apprise
    except ImportError:
        raise Error(f"Apprise is missing: {install('apprise')}") from None
    logging.getLogger("apprise").disabled = True
    targets = apprise.Apprise()
    for place, url in enumerate(urls, 1):
        if not targets.add(url):
            raise Error(f"Apprise cannot use address {place} under [alerts]: check it")
    raised = alert["state"] == "raised"
    if not targets.notify(
        title=f"pqmqtt: {alert['alert']} alert {alert['state']}",
        body=alert["message"],
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=apprise.NotifyType.FAILURE if raised else apprise.NotifyType.SUCCESS,
    ):
        raise Error("Apprise could not reach every address under [alerts]: check them")
