"""Where a broker is, and a stream to it. Over TLS its certificate and name are always checked."""

import base64
import re
import socket
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pqmqtt import _files
from pqmqtt._errors import Error, UsageError

# CONNACK's return codes.
LOGIN_REFUSALS = (4, 5)
# Mosquitto 2.0.20 also gives this for a keep-alive over its max_keepalive.
BAD_CLIENT_ID = 2

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_CONNECT_TIMEOUT_S = 5
_CERTIFICATE = re.compile(
    r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----"
)
# X509_V_ERR_* in OpenSSL's x509_vfy.h.
_OUT_OF_DATE = (9, 10)
_ANOTHER_NAME = (62, 64)


class LinkDown(Error):
    """The connection failed or ended. Its packet ids mean nothing to the next one.

    With `refused`, trying again will not help until someone acts.
    """

    def __init__(self, message: str, *, refused: bool = False) -> None:
        super().__init__(message)
        self.refused = refused


@dataclass(frozen=True)
class Broker:
    """`ca_file` replaces the system's roots. `option` is the flag that remedies name."""

    host: str
    port: int
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: bool = False
    ca_file: Path | None = None
    option: str = "--broker"

    @classmethod
    def parse(cls, text: str) -> Self:
        """No message repeats the text, which may hold a password."""
        if "@" in text:
            raise Error("give the login apart, as with --broker-user and --broker-password-file")
        try:
            url = urlsplit(text.strip() if "://" in text else f"mqtt://{text.strip()}")
            host, port = url.hostname, url.port
        except ValueError:
            raise Error("write the broker as mqtt://HOST:PORT, with a port up to 65535") from None
        if url.scheme not in _PORTS:
            raise Error("only mqtt:// and mqtts:// are supported")
        if not host or " " in host or port == 0 or url.path.strip("/") or url.query or url.fragment:
            raise Error(f"write the broker as {url.scheme}://HOST:PORT")
        return cls(host, port or _PORTS[url.scheme], tls=url.scheme == "mqtts")

    def trusting(self, ca_file: Path | None) -> Self:
        if ca_file and not self.tls:
            raise UsageError(f"a CA file needs TLS: write {self.option} as mqtts://HOST:PORT")
        return replace(self, ca_file=ca_file)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    def open(self) -> socket.socket:
        """A stream that does not block. The CA file is read anew, so it can be renewed."""
        context = self._context() if self.tls else None
        try:
            stream = socket.create_connection((self.host, self.port), _CONNECT_TIMEOUT_S)
        except (OSError, UnicodeError) as error:
            why = getattr(error, "strerror", None) or error
            raise LinkDown(
                f"cannot reach the broker at {self} ({why}): check {self.option}, and that it runs"
            ) from None
        try:
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if context:
                stream = context.wrap_socket(stream, server_hostname=self.host)
        except ssl.SSLCertVerificationError as error:
            raise LinkDown(self._distrust(error), refused=True) from None
        except OSError:
            stream.close()
            raise LinkDown(
                f"{self} did not complete a TLS handshake: "
                "give the broker's TLS port, or write mqtt:// for a port without TLS"
            ) from None
        stream.setblocking(False)
        return stream

    def _context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if self.ca_file is None:
            context.load_default_certs()
            return context
        try:
            context.load_verify_locations(cadata=_der(_files.read(self.ca_file, "CA file")))
        except Error as error:
            raise LinkDown(str(error), refused=True) from None
        except (ssl.SSLError, ValueError):
            raise LinkDown(
                f"{self.ca_file} holds no certificate: give the broker's CA as PEM or DER",
                refused=True,
            ) from None
        return context

    def _distrust(self, error: ssl.SSLCertVerificationError) -> str:
        if error.verify_code in _ANOTHER_NAME:
            return (
                f"the certificate of {self} lacks {self.host} in its subjectAltName: "
                f"issue one that has it there, or give {self.option} a name that is there"
            )
        remedy = f"give the CA that issued it with {self.option}-ca-file"
        if error.verify_code in _OUT_OF_DATE:
            remedy = "renew it, or set this machine's clock"
        return f"the certificate of {self} is not trusted ({error.verify_message}): {remedy}"


def _der(content: bytes) -> bytes:
    blocks = _CERTIFICATE.findall(_files.decode(content) or "")
    return b"".join(map(base64.b64decode, blocks)) or content
