"""The Linux publisher reads decimal numbers exactly, by Python's arithmetic."""

from decimal import ROUND_HALF_UP, Decimal, localcontext

from hypothesis import strategies as st

from tests.support.device import number
from tests.system.fuzz import engine, oracle
from tests.system.fuzz.strategies import explore

LARGEST = 2**63 - 1

_digits = st.text("0459", max_size=15)
_anything = st.builds("{}{}.{}".format, st.sampled_from(["", "+", "-"]), _digits, _digits)
_with_exponent = st.builds("{}e{:+03}".format, _anything, st.integers(-25, 25))
_near_the_limit = st.integers(-20, 20).map(lambda step: f"{Decimal(10 * LARGEST + step) / 10**7}")


def expected(text):
    if not any(map(str.isdigit, text.partition("e")[0])):
        return b""
    with localcontext(prec=50):
        millionths = int(Decimal(text).scaleb(6).to_integral(ROUND_HALF_UP))
    return b"\x01" + number(0x13, millionths, 7) if abs(millionths) <= LARGEST else b""


def test_decimals(record_property):
    with oracle.running(engine.build("oracle"), "line") as c:

        def check(text):
            assert c.ask(f"voltage.7={text}".encode()) == expected(text)

        examples = explore(_anything | _with_exponent | _near_the_limit, check, engine.EXAMPLES)
    record_property("hypothesis, decimals in input lines", examples)
