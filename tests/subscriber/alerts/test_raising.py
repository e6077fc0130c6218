import json
import random
from itertools import groupby

import pytest

from pqmqtt._site.folder import Site
from pqmqtt._subscriber.service import Service
from tests.subscriber.clinic import LIMITS, MINUTE
from tests.subscriber.rig import SECOND
from tests.support.device import gap, probe

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def fridge(clinic):
    return clinic.rig.enrol("fridge-1")


def test_an_excursion_is_raised_once_it_has_lasted_and_outlasts_restarts(clinic, fridge):
    assert clinic.send(fridge, [2, 8, *[9] * 10]) == []
    clinic.restart()
    assert clinic.send(fridge, [14.5], 12) == ["limit raised"]
    clinic.restart()
    assert clinic.send(fridge, [14.5], 12) + clinic.send(fridge, [15, 9], 13) == []
    assert clinic.send(fridge, [8], 15) == ["limit cleared"]
    raised, cleared = clinic.alerts
    assert (raised["id"], raised["device"], raised["value"]) == (cleared["id"], "fridge-1", 14.5)
    assert (cleared["began_us"], cleared["value"]) == (clinic.start + 2 * MINUTE, 15)
    assert cleared["message"] == (
        "fridge-1: over after 13 min: temperature reached 15 °C, and should be 2 to 8 °C"
    )


def test_an_open_door_and_another_device_raise_nothing(clinic, fridge):
    assert clinic.send(fridge, [*[20] * 10, 5, *[-3] * 10, 5]) == []
    assert clinic.send(clinic.rig.enrol("oven"), [200] * 20) == []


def test_an_excursion_in_a_backlog_or_in_a_hole_is_raised_too(clinic, fridge):
    assert clinic.send(fridge, [5, *[14.5] * 35, 5]) == ["limit raised", "limit cleared"]
    assert clinic.send(fridge, [5, 9, 9], 37) + clinic.send(fridge, [5], 60) == []
    assert clinic.send(fridge, [9] * 20, 40) == ["limit raised", "limit cleared"]
    assert clinic.alerts[-1]["began_us"] == clinic.start + 38 * MINUTE


@pytest.mark.parametrize("seed", range(6))
def test_frames_in_any_order_leave_every_excursion_with_an_alert(clinic, fridge, seed):
    rng = random.Random(seed)
    values = [v for _ in range(9) for v in [rng.choice([5, 9, 1])] * rng.randint(1, 14)]
    starts = list(range(0, len(values), 4))
    for first in starts if seed < 2 else rng.sample(starts * 2, 2 * len(starts)):
        clinic.send(fridge, values[first : first + 4], first)
    runs = [
        [n for n, _ in run] for bad, run in groupby(enumerate(values), lambda p: p[1] != 5) if bad
    ]
    lasting = [run for run in runs if len(run) > 10]
    alerts = clinic.rig.store.alerts.newest(100)
    spans = [
        range(
            (a.began_us - clinic.start) // MINUTE, ((a.ended_us or 2**60) - clinic.start) // MINUTE
        )
        for a in alerts
    ]
    assert all(any(n in span for span in spans for n in run) for run in lasting)
    goes_on = any(run[-1] == len(values) - 1 for run in lasting)
    assert sum(each.cleared_us is None for each in alerts) == goes_on
    if seed < 2:
        assert [span[0] for span in spans] == [run[0] for run in lasting]


def test_a_clock_that_steps_back_still_clears(clinic, fridge):
    assert clinic.send(fridge, [9] * 11) == ["limit raised"]
    clinic.start -= 1000 * MINUTE
    assert clinic.send(fridge, [9, 5], 11) == ["limit cleared"]


def test_silence_goes_by_samples_and_not_by_probes_or_repeats(clinic, provision, cli, site):
    device = provision("shed", "--interval", "60")
    clinic.rig.shake_hands(device)
    clinic.send(device, [5], mode="signed-sealed")
    assert clinic.wait(device, 170) == []
    clinic.rig.send(device, "sealed", probe())
    assert clinic.send(device, [5], mode="signed-sealed") == []
    assert clinic.wait(device, 20) == ["silent raised"]
    clinic.restart()
    assert clinic.wait(device, 600) == []
    assert clinic.send(device, [5], 1, "signed") == []
    clinic.rig.shake_hands(device)
    clinic.send(device, [5], 1, "signed-sealed")
    assert clinic.wait(device, 1) == ["silent cleared"]
    assert json.loads(cli("alerts", "--site", site, "--json")) == clinic.alerts[-1]


def test_a_subscriber_that_was_away_listens_before_it_judges(clinic, fridge):
    clinic.configure('[alerts]\nsilent_after = "5m"')
    clinic.send(fridge, [5])
    clinic.rig.clock.now += 3600 * SECOND
    clinic.restart()
    assert clinic.wait(fridge, 29) == []
    assert clinic.wait(fridge, 2) == ["silent raised"]
    clinic.rig.store.devices.revoke("fridge-1", 1)
    assert clinic.wait(fridge, 1) == ["silent cleared"]


def test_gaps_and_conflicts_make_one_alert_until_an_hour_is_quiet(clinic, fridge):
    clinic.configure('[alerts]\nsilent_after = "1d"')
    clinic.rig.shake_hands(fridge)
    assert clinic.note(clinic.rig.send(fridge, "sealed", gap((1, 5), (1, 9), 5))) == ["gap raised"]
    assert clinic.note(clinic.rig.send(fridge, "sealed", gap((1, 5), (1, 19), 15))) == []
    assert clinic.send(fridge, [5]) + clinic.send(fridge, [6]) == ["conflict raised"]
    assert clinic.wait(fridge, 3000) + clinic.send(fridge, [7]) == []
    assert clinic.wait(fridge, 700) == ["gap cleared"]
    assert clinic.wait(fridge, 3000) == ["conflict cleared"]


def test_edits_hold_at_once_and_a_wrong_one_changes_nothing(clinic, fridge):
    assert clinic.send(fridge, [9] * 11) == ["limit raised"]
    clinic.configure(LIMITS.replace("8", "eight"))
    assert clinic.wait(fridge, 1) == []
    assert [(each["event"], each["ok"]) for each in clinic.events] == [("rules", False)]
    clinic.configure(LIMITS.replace("8", "10"))
    assert clinic.wait(fridge, 1) == ["limit cleared"]
    assert clinic.alerts[-1]["ended_us"] is None
    clinic.configure(LIMITS)
    assert clinic.wait(fridge, 1) + clinic.send(fridge, [9], 11) == []


def test_two_subscribers_raise_it_once(clinic, fridge, site):
    rig = clinic.rig
    with Site(site).open_store() as store:
        services = [
            rig.service,
            Service(store, rig.site_keys, clock=rig.clock, rules=Site(site).rules),
        ]
        for step in (lambda: clinic.send(fridge, [9] * 11), lambda: clinic.wait(fridge, 1000)):
            for rig.service in services:
                step()
    assert [each["alert"] for each in clinic.alerts] == ["limit", "silent"]


def test_a_commit_that_fails_leaves_no_alert(clinic, fridge, monkeypatch):
    judge = clinic.rig.store.judging.judge
    with monkeypatch.context() as patch:
        patch.setattr(clinic.rig.store.judging, "judge", lambda *given: (judge(*given), 1 / 0))
        with pytest.raises(ZeroDivisionError):
            clinic.send(fridge, [9] * 11)
    assert clinic.wait(fridge, 0) == ["limit raised"]
