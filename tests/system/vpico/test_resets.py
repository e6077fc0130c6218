"""What the firmware reports as the cause of a reset, and its clock under a debugger."""

from tools.emulators.vpico.stack import Stack


def reported_cause(stack):
    """The cause in the first health report from now on."""
    before = len(stack.heard("health"))
    stack.run_until(lambda: len(stack.heard("health")) > before)
    return stack.heard("health")[before]["reset_cause"]


def test_only_a_real_watchdog_reset_is_reported_as_one(image, tmp_path):
    with Stack(image, tmp_path) as stack:
        pico = stack.provision()
        assert reported_cause(stack) == ["power-on"]

        pico.do("freeze")
        assert pico.until("boot", within=10)["cause"] == "watchdog"
        assert reported_cause(stack) == ["watchdog"]

        pico.do("reset")
        assert reported_cause(stack) == ["pin"]


def test_a_stall_before_the_first_health_report_is_reported_too(image, tmp_path):
    with Stack(image, tmp_path) as stack:
        pico = stack.provision()
        pico.run(0.1)
        pico.do("freeze")
        assert pico.until("boot", within=10)["cause"] == "watchdog"
        assert reported_cause(stack) == ["watchdog"]


def test_the_clock_and_the_noise_go_on_under_a_debugger(image, tmp_path):
    with Stack(image, tmp_path) as stack:
        pico = stack.provision(["--interval", "1"], ["--debugger"])
        pico.until("conversion", within=10)
        stack.run_until(lambda: len(stack.heard("sample")) >= 2)
        first, second = stack.heard("sample")[:2]
        assert 0.5e6 < second["time_us"] - first["time_us"] < 1.5e6
        assert not pico.seen("fault") + pico.seen("unmodelled")
