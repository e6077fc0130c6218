"""Serve pages of the fleet, of each device's readings, and of the traffic at each QoS level.

pqmqtt web --site ~/greenhouse
pqmqtt web --site ~/greenhouse --listen 0.0.0.0:9880 --token-file token.txt --allow-host pi.lan
"""

import os
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from pqmqtt._cli import options
from pqmqtt._cli.subscribe import stop_signals
from pqmqtt._errors import Error, UsageError, install
from pqmqtt._site.folder import Site

_LEAST_TOKEN = 16


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    parser.add_argument(
        "--listen",
        metavar="[HOST:]PORT",
        type=options.listening,
        default="127.0.0.1:9880",
        help="any but a loopback address needs a token (default: %(default)s)",
    )
    parser.add_argument(
        "--token-file",
        metavar="FILE",
        type=options.path,
        help="holds the password of the pages (default: $PQMQTT_WEB_TOKEN)",
    )
    parser.add_argument(
        "--allow-host",
        metavar="NAME",
        action="append",
        default=[],
        help="a name by which people reach this machine; may be repeated",
    )


def run(arguments: Namespace) -> None:
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise Error(f"the pages need an optional extra: {install('web')}")
    token = options.password(arguments.token_file) or os.environ.get("PQMQTT_WEB_TOKEN") or None
    if token and len(token) < _LEAST_TOKEN:
        raise UsageError(f"the token could be guessed: give {_LEAST_TOKEN} characters or more")
    with stop_signals() as signals:
        from pqmqtt._web import server

        site, (host, port) = Site(arguments.site, arguments.database), arguments.listen
        site.open_store().close()
        try:
            listener = server.listen(host, port, has_token=token is not None)
        except server.NeedsToken as error:
            raise UsageError(f"{error}, so the pages need a token: give --token-file") from None
        with listener:
            print(f"Serving http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
            names = [host, *arguments.allow_host]
            server.serve(site, listener, names, token, lambda: bool(signals))
