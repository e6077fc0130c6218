/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file `doctor`. An old connection says little about the modem or the login, so it has the network
 * thread start again, and reports how far that gets.
 */

#include "shell.h"

#include "../exchange.h"
#include "../settings.h"
#include "../worker.h"

#define POLL_MS 50

/* Closing a link on a stuck modem, resetting it, joining and connecting can each time out. */
#define LINK_PATIENCE K_SECONDS(180)

/* Two probes must fail before a handshake, which then starts within one more time-out. */
#define HANDSHAKE_TIMEOUTS 5
#define RECEIPT_TIMEOUTS   4

static const char *const link_steps[STEP_COUNT] = {
	[STEP_WIFI] = "Wi-Fi",
	[STEP_BROKER] = "broker",
	[STEP_LOGIN] = "login",
};

static void say(const struct shell *sh, const char *step, const char *verdict)
{
	shell_print(sh, "%-10s %s", step, verdict);
}

static int fail(const struct shell *sh, const char *step, const char *problem)
{
	shell_error(sh, "%-10s FAILED: %s", step, problem);
	return -EIO;
}

static k_timepoint_t after_timeouts(unsigned int count)
{
	return sys_timepoint_calc(K_MSEC((int64_t)count * pqmqtt_settings_get().timeout_ms));
}

static bool keep_waiting(k_timepoint_t end)
{
	k_msleep(POLL_MS);
	return !sys_timepoint_expired(end);
}

static int check_link(const struct shell *sh)
{
	const k_timepoint_t end = sys_timepoint_calc(LINK_PATIENCE);
	const atomic_val_t restart = pqmqtt_exchange_restart();
	struct verdict verdict = pqmqtt_network_verdict();

	while (verdict.restart - restart < 0) {
		if (!keep_waiting(end)) {
			return fail(sh, "network",
				    "its driver is stuck: power the board off and on");
		}
		verdict = pqmqtt_network_verdict();
	}
	for (enum step step = 0; step < STEP_COUNT; step++) {
		const char *name =
			step == STEP_PEER ? pqmqtt_link_steps.peer_name : link_steps[step];
		bool absent = (step == STEP_PEER && !pqmqtt_link_steps.has_peer) ||
			      (step == STEP_WIFI && !pqmqtt_link_steps.has_wifi);

		if (verdict.problem != NULL && verdict.problem->step == step) {
			return fail(sh, name, verdict.problem->text);
		}
		say(sh, name, absent ? "none on this board" : "ok");
	}
	return 0;
}

/* A new link makes the core probe or shake hands at once, so a working subscriber answers now. */
static int check_handshake(const struct shell *sh)
{
	const k_timepoint_t end = after_timeouts(HANDSHAKE_TIMEOUTS);

	while (!pqmqtt_worker_is_answered()) {
		if (!keep_waiting(end)) {
			return fail(sh, "handshake",
				    "the subscriber does not answer: run `pqmqtt subscribe`, and "
				    "check that its site has these keys, and that the broker's "
				    "access list has this device");
		}
	}
	say(sh, "handshake", "ok");
	return 0;
}

static int check_receipts(const struct shell *sh)
{
	const k_timepoint_t end = after_timeouts(RECEIPT_TIMEOUTS);
	struct pqmqtt_client_status status;
	uint32_t delivered;

	pqmqtt_client_get_status(&status);
	delivered = status.delivered;
	while (status.delivered == delivered && keep_waiting(end)) {
		/* A sample must not wait for its batch to fill. */
		(void)pqmqtt_client_flush(K_NO_WAIT);
		pqmqtt_client_get_status(&status);
	}
	if (status.delivered != delivered) {
		say(sh, "receipts", "ok");
	} else if (status.problem != NULL) {
		return fail(sh, "receipts", status.problem);
	} else if (status.backlog > 0) {
		return fail(sh, "receipts",
			    "the subscriber confirms no sample: see what it rejects, and check the "
			    "enrolled signing key, key id and modes");
	} else {
		say(sh, "receipts",
		    delivered > 0 ? "ok: every sample so far is confirmed"
				  : "not tried: there has been no sample to send");
	}
	return 0;
}

int pqmqtt_shell_doctor(const struct shell *sh, size_t argc, char **argv)
{
	int ret = pqmqtt_shell_is_running(sh) ? 0 : -ENODEV;

	if (ret == 0) {
		shell_print(sh, "Connecting afresh, which can take a minute.");
		ret = check_link(sh);
	}
	if (ret == 0) {
		ret = check_handshake(sh);
	}
	return ret == 0 ? check_receipts(sh) : ret;
}
