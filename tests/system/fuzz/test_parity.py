"""C and Python accept and reject the same frames, bodies and downlink control TLVs."""

import pytest

from tests.system.fuzz import engine, oracle, strategies
from tests.system.fuzz.recipes import SEEDS

MUTANTS = engine.LONG_RUNS if engine.SOAK else 30_000

# Each parser, the fuzzer whose corpus suits it, and its strategy.
PARSERS = {
    "frame": ("frame", strategies.frames),
    "body": ("tlv", strategies.bodies),
    "control": ("tlv", strategies.bodies),
}

FLAWS = {
    "frame": ("src/frame.c", "SEALED_HEADER + FRAME_HEADER +", "SEALED_HEADER +"),
    "body": ("src/tlv.c", "tag <= TAG_NUMBER_LAST", "tag < TAG_NUMBER_LAST"),
    "control": ("src/control.c", "tlv.value.len % RECEIPT_ENTRY != 0", "false"),
}


def compare(parser, data, c_answer):
    if c_answer != oracle.python_answer(parser, data):
        verdict = "accepts" if c_answer else "rejects"
        raise AssertionError(f"C {verdict}, and Python differs, on {parser} {data.hex()}")


def compare_mutants(program, parser, corpus, mutants):
    """Returns how many inputs both sides accepted."""
    accepted = 0
    with oracle.running(program, parser, engine.SEED, mutants) as c:
        for data, answer in c.answers(corpus, mutants):
            compare(parser, data, answer)
            accepted += answer != b""
    return accepted


@pytest.mark.parametrize("parser", PARSERS)
def test_over_hypothesis_examples(parser, record_property):
    with oracle.running(engine.build("oracle"), parser) as c:
        examples = strategies.explore(
            PARSERS[parser][1], lambda data: compare(parser, data, c.ask(data)), engine.EXAMPLES
        )
    record_property(f"parity, {parser}: hypothesis examples", examples)


@pytest.mark.parametrize(
    "parser", [engine.sharing(target, parser) for parser, (target, _) in PARSERS.items()]
)
def test_over_the_corpus_and_its_mutants(parser, record_property):
    target = PARSERS[parser][0]
    # libFuzzer keeps mostly what is rejected, so the seeds are given as much weight as its corpus.
    corpus, seeds = engine.fuzz_once(target).corpus, SEEDS[target]()
    parents = corpus + seeds * (len(corpus) // len(seeds))
    accepted = compare_mutants(engine.build("oracle"), parser, parents, MUTANTS)
    # Agreement means little unless both verdicts are common.
    assert MUTANTS // 20 < accepted < MUTANTS * 19 // 20
    record_property(f"parity, {parser}: corpus inputs", len(corpus))
    record_property(f"parity, {parser}: mutants", MUTANTS)
    record_property(f"parity, {parser}: inputs accepted", accepted)


@pytest.mark.parametrize("parser", FLAWS)
def test_a_planted_difference_is_found(parser):
    program = engine.build_flawed(f"oracle-{parser}", *FLAWS[parser])
    with pytest.raises(AssertionError, match="C accepts, and Python differs"):
        compare_mutants(program, parser, SEEDS[PARSERS[parser][0]](), 200_000)
