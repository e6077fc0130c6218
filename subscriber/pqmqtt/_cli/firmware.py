"""Make firmware keys, and sign or check an image for `pqmqtt update`.

pqmqtt firmware keygen ~/firmware-keys
pqmqtt firmware sign build --keys ~/firmware-keys
pqmqtt firmware verify build/app/zephyr/zephyr.signed.bin --keys ~/firmware-keys
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from pqmqtt import _files
from pqmqtt._cli import options
from pqmqtt._errors import UsageError
from pqmqtt._firmware import images, keys
from pqmqtt._firmware.builds import Build
from pqmqtt._protocol import crypto
from pqmqtt._protocol.update import BOARD_BYTES, Version
from pqmqtt._views.table import printable


def _version(text: str) -> Version:
    if (version := Version.parse(text)) is None:
        raise ArgumentTypeError("write it as 1.4.0, up to 255.255.65535")
    return version


def _board(text: str) -> str:
    if not (text.isascii() and text.isprintable() and 0 < len(text) <= BOARD_BYTES):
        raise ArgumentTypeError("give Zephyr's whole name for it, such as rpi_pico/rp2040")
    return text


def add_arguments(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP")

    def step(name: str, text: str, act: object) -> ArgumentParser:
        added = steps.add_parser(name, help=text, description=text, allow_abbrev=False)
        added.set_defaults(step=act)
        return added

    keygen = step("keygen", "make the two key pairs", _keygen)
    keygen.add_argument("keys", metavar="DIR", type=options.path, help="a folder for them")
    keygen.add_argument(
        "--signature",
        metavar="SET",
        type=options.one_of(crypto.SIGNATURE_SETS),
        default=crypto.ML_DSA_65,
        help="the ML-DSA set (default: ML-DSA-65)",
    )

    fingerprint = step("fingerprint", "print the keys' ML-DSA set and fingerprint", _fingerprint)
    fingerprint.add_argument("keys", metavar="DIR", type=options.path, help="their folder")

    sign = step("sign", "sign an application with both keys", _sign)
    sign.add_argument("source", metavar="PATH", type=options.path, help="a build folder, or a .bin")
    sign.add_argument(
        "--keys", metavar="DIR", type=options.path, required=True, help="their folder"
    )
    sign.add_argument("--version", type=_version, help="in place of the VERSION file's")
    sign.add_argument("--board", type=_board, help="for a .bin")
    sign.add_argument(
        "--output", metavar="FILE", type=options.path, help="write the image there, and no other"
    )
    sign.add_argument(
        "--if-possible", action="store_true", help="do not fail if the private keys are elsewhere"
    )

    verify = step("verify", "check both of an image's signatures", _verify)
    verify.add_argument("image", metavar="FILE", type=options.path, help="a zephyr.signed.bin")
    verify.add_argument(
        "--keys", metavar="DIR", type=options.path, required=True, help="their folder"
    )


def run(arguments: Namespace) -> None:
    arguments.step(arguments)


def _keygen(arguments: Namespace) -> None:
    made = keys.generate(arguments.keys, arguments.signature)
    print(f"Made firmware keys {made.fingerprint[:4].hex()} in {printable(str(arguments.keys))}.")
    print("Back up the two .key files. Without them, every board must be flashed by hand again.")


def _fingerprint(arguments: Namespace) -> None:
    public = keys.read_public(arguments.keys)
    print(public.mldsa.parameters.name, public.fingerprint.hex())


def _sign(arguments: Namespace) -> None:
    source, output = arguments.source, arguments.output
    if arguments.if_possible and not keys.has_private(arguments.keys):
        print("The application is not signed: run `pqmqtt firmware sign` with the private keys.")
        return
    private = keys.read_private(arguments.keys)
    if source.is_dir():
        if arguments.board:
            raise UsageError("a build knows its board: leave out --board")
        build = Build(source)
        image, unsigned = build.sign(private, arguments.version), build.file(".bin")
        if output is None:
            build.write_for_flashing(image)
            output = build.file(".signed.bin")
    else:
        code, unsigned = _files.read(source, "build or firmware", images.LARGEST), source
        if not (arguments.board and arguments.version and output):
            raise UsageError(
                "a .bin needs --board, --version and --output; or give its build folder"
            )
        image = images.sign(code, private, arguments.board, arguments.version)
    if (
        output.resolve() == unsigned.resolve()
        or output.resolve().parent == arguments.keys.resolve()
    ):
        raise UsageError(f"{output} is the unsigned file, or is among the keys: name another")
    _files.replace(output, image, 0o644)
    facts = images.check(image)
    print(printable(f"Signed {output}: version {facts.version}, for {facts.board}."))


def _verify(arguments: Namespace) -> None:
    _, facts = images.read(arguments.image, keys.read_public(arguments.keys))
    print(printable(f"Both signatures hold: version {facts.version}, for {facts.board}."))
