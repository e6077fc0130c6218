"""A throwaway CA and a server's certificate from it, for a broker on loopback."""

import ipaddress
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


@dataclass(frozen=True)
class Certificate:
    ca_file: Path
    file: Path
    key_file: Path


def issue(
    parent: Path, host: str = "127.0.0.1", *, days_left: int = 1, alt_name: bool = True
) -> Certificate:
    """Each call makes a CA of its own, in a new folder under `parent`.

    Without `alt_name`, the host is only the certificate's common name.
    """
    folder = Path(tempfile.mkdtemp(prefix="tls-", dir=parent))
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now = datetime.now(UTC)

    def write(
        name: str, holder: ec.EllipticCurvePrivateKey, days: int, extension: x509.ExtensionType
    ) -> Path:
        common = name if alt_name or holder is ca_key else host
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN=ca,O={folder.name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={common},O={folder.name}"),
            public_key=holder.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=30),
            not_valid_after=now + timedelta(days=days),
        )
        certificate = builder.add_extension(extension, critical=True).sign(ca_key, SHA256())
        (path := folder / f"{name}.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
        return path

    try:
        subject: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        subject = x509.DNSName(host)
    names = (
        x509.SubjectAlternativeName([subject]) if alt_name else x509.BasicConstraints(False, None)
    )
    key_file = folder / "broker.key"
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return Certificate(
        write("ca", ca_key, 1, x509.BasicConstraints(ca=True, path_length=0)),
        write("broker", key, days_left, names),
        key_file,
    )
