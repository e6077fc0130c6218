"""The real firmware against its own board: flash, the ring oscillator, resets and power cuts."""

import pytest

STATE, OUTBOX = 0xD4000, 0xE0000
MESSAGE_1 = "^10"
# Where ML-KEM-768's ephemeral key and ciphertext lie in message 1.
KEY, CIPHERTEXT = slice(11, 1195), slice(1195, 2283)


def test_a_sample_write_that_stores_nothing_is_made_again(scenario):
    with scenario() as run:
        for _ in run.rounds(2):
            run.pico.until("conversion")
            run.pico.do("forget-writes", start=OUTBOX)
            run.pico.until("flash-write", forgotten=True, within=1)
        run.check()
        assert run.said("a flash write or erase failed")


def test_a_state_write_that_stores_nothing_repeats_no_boot_number(scenario):
    with scenario() as run:
        for _ in run.rounds():
            run.pico.do("forget-writes", start=STATE, end=OUTBOX)
            run.pico.do("power-cut")
            run.pico.until("flash-write", forgotten=True)
            # Offline, the subscriber cannot put a repeated boot number right.
            run.pico.do("access-point", up=False)
            for _ in range(2):
                run.pico.until("console", text="stored")
                run.pico.do("power-cut")
            run.pico.do("access-point", up=True)


def test_a_stuck_oscillator_still_gives_new_ciphertexts(scenario):
    with scenario() as run:
        messages = []
        for _ in run.rounds(2):
            run.pico.do("oscillator", stuck=1)
            run.pico.do("power-cut")
            messages.append(bytes.fromhex(run.pico.until("publish", payload=MESSAGE_1)["payload"]))
        for part in (KEY, CIPHERTEXT):
            assert len({message[part] for message in messages}) == len(messages), "it repeats"
        assert run.said("noise source failed")


def test_an_erased_board_with_a_stuck_oscillator_refuses_to_shake_hands(scenario):
    with scenario() as run:
        run.pico.do("oscillator", stuck=0)
        run.pico.run(120)
        assert not run.pico.seen("publish") + run.pico.seen("flash-write"), "it spoke"
        assert run.said("noise source fails.*shake hands")
        run.faults += 1
        run.pico.do("oscillator")
        run.pico.do("power-cut")


@pytest.mark.parametrize("moment", ["idle", "in a send"])
def test_a_reset_of_the_pico_alone_finds_the_modem_still_fast(scenario, moment):
    with scenario(board=["--no-reset-pin"]) as run:
        for _ in run.rounds():
            if moment == "in a send":
                run.pico.until("at", text=r"CIPSEND=\d,2048")
                run.pico.run(run.random.uniform(0.002, 0.02))
            run.pico.do("reset")
            run.pico.until("boot")
            assert run.pico.ask("status")["modem_baud"] == 921600
            # Soon enough that the first try at a reset has worked.
            run.pico.until("link", state="open", within=5)
            assert run.pico.ask("status")["modem_baud"] == 921600


def test_power_cuts_in_flash_writes_and_erases(scenario):
    with scenario("--interval", "0.05", "--batch", "20") as run:
        for number in run.rounds(2, 50):
            run.pico.until("flash-erase" if number % 2 else "flash-write")
            run.pico.do("power-cut")
