import pytest

from pqmqtt._protocol.limits import Limit
from pqmqtt._site.folder import Site
from tests.subscriber.clinic import LIMITS
from tools.support.paths import ROOT


def test_limits_are_exact(clinic, site):
    clinic.configure(f'{LIMITS}[[limits]]\nKind = "Voltage"\nindex = 1\nmin = 3.3\ndevices = "A"')
    assert Site(site).config.rules.limits == (
        Limit(0x10, 2_000_000, 8_000_000, 600_000_000, None, ("fridge-*",)),
        Limit(0x13, 3_300_000, None, 0, 1, ("a",)),
    )


@pytest.mark.parametrize(
    "text",
    [
        '[[limits]]\nmax = 1\nkind = "temp" #!',
        '[[limits]] #!\nkind = "humidity"',
        "[[limits]] #!\nmax = 1",
        '[[limits]]\nkind = "humidity"\nmin = 9 #!\nmax = 1',
        '[[limits]]\nkind = "humidity"\nmax = "8" #!',
        '[[limits]]\nkind = "humidity"\nmax = nan #!',
        '[[limits]]\nkind = "humidity"\nmax = true #!',
        '[[limits]]\nkind = "humidity"\nmax = 8,5 #!',
        '[[limits]]\nkind = "humidity"\nmaxi = 8 #!',
        '[[limits]]\nkind = "humidity"\nmax = 8\nfor = 10 #!',
        '[[limits]]\nkind = "humidity"\nmax = 8\nfor = "10ms" #!',
        '[[limits]]\nkind = "humidity"\nmax = 8\nindex = 256 #!',
        '[[limits]]\nkind = "humidity"\nmax = 8\ndevices = ["Fridge 1"] #!',
        '[[limits]]\nkind = "humidity"\nmax = 8\ndevices = [] #!',
        '[alerts]\nwebhook = "example.org/s3cret" #!',
        '[alerts]\nwebhook = "file:///s3cret" #!',
        '[alerts]\nwebhook = "http://example.org:s3cret" #!',
        '[alerts]\napprise = ["s3cret"] #!',
        '[alerts]\nsilent_after = "0s" #!',
    ],
)
def test_a_mistake_is_one_line_with_its_place(clinic, cli, site, text):
    clinic.configure(LIMITS + text)
    lines = (site / "site.toml").read_text().split("\n")
    place = next(at for at, line in enumerate(lines, 1) if line.endswith("#!"))
    assert f"line {place}" in (error := cli.fails("watch", "--once", "--site", site))
    assert "s3cret" not in error


def test_the_manuals_example_is_accepted(clinic, site):
    clinic.configure(
        (ROOT / "docs/guide/watching.md").read_text().split("```toml")[1].split("```")[0]
    )
    assert Site(site).config.rules.sinks == ["webhook"]
