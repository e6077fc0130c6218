"""The options for how a device samples and sends, which `provision` and `send` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from pqmqtt._cli import options
from pqmqtt._protocol.settings import SETTINGS, Setting


def reader(setting: Setting) -> Callable[[str], int]:
    if setting.words:
        return options.one_of({word: number for number, word in enumerate(setting.words)})
    return options.number(setting.least, setting.most, setting.scale)


def add_arguments(parser: ArgumentParser, *, defaults: bool) -> None:
    def describe(text: str, default: str) -> str:
        return f"{text} (default: {default})" if defaults else text

    settings = parser.add_argument_group("how the device samples and sends")
    settings.add_argument(
        "--mode",
        type=options.one_of(options.MODES),
        help=describe(", ".join(options.MODES), "the first that is allowed"),
    )
    for each in SETTINGS.values():
        settings.add_argument(
            each.option,
            dest=each.name,
            metavar="POLICY" if each.words else "SECONDS" if each.is_duration else "N",
            type=reader(each),
            help=describe(each.help, each.usual or each.as_typed(each.default)),
        )


def given(arguments: Namespace) -> dict[str, int]:
    """In order of their tags, which is that of a command's summary."""
    values = vars(arguments)
    by_tag = sorted(SETTINGS, key=lambda name: SETTINGS[name].tag)
    return {name: values[name] for name in by_tag if values[name] is not None}
