from tests.system.faults import processes
from tests.system.faults.scale import SEED, SOAK, VARIANT
from tools.support import hostbuild


def test_killing_each_program_in_turn_loses_nothing(tmp_path, record_property):
    rounds = 200 if SOAK else 2
    program = hostbuild.build("pqmqtt-publisher", VARIANT)
    counts = processes.run(tmp_path, program, SEED, rounds)
    assert counts["queue overflows"] == rounds
    assert counts["samples stored"] >= counts["samples that reached flash"] > 10 * rounds
    for what in processes.COUNTS:
        record_property(what, counts[what])
