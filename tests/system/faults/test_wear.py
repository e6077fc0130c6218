from tests.system.faults import wear


def test_the_manual_gives_the_capacity_and_life_of_this_build():
    assert wear.PAGE.read_text() == wear.current_page(), "run `python -m tests.system.faults.wear`"
