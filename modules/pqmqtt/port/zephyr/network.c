/* SPDX-License-Identifier: Apache-2.0 */

/** @file The network thread: it gets a link to the broker, and gets it back. */

#include "broker.h"
#include "settings.h"

#include <string.h>

#include <zephyr/logging/log.h>
#include <zephyr/random/random.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

#define BACKOFF_MIN_MS 500

/* A connection that ends sooner, as when two devices share a name, does not reset the back-off. */
#define STABLE_MS 10000

static const struct problem broker_problems[] = {
	[BROKER_NO_ANSWER] = {STEP_BROKER,
			      "the broker does not answer: check its address, port and firewall"},
	[BROKER_LOGIN_REFUSED] = {STEP_LOGIN,
				  "the broker refused the login: check the user and the password"},
	[BROKER_CONNECTION_REFUSED] =
		{STEP_LOGIN, "the broker refused the keep-alive or the client id: see its log"},
	[BROKER_TOPIC_REFUSED] = {STEP_LOGIN,
				  "the broker refused the subscription: check its access list"},
	[BROKER_CLOSED] = {STEP_BROKER,
			   "the connection to the broker closed: if this goes on, see its log, and "
			   "stop any other client with the same client id"},
	[BROKER_FELL_SILENT] =
		{STEP_BROKER,
		 "the link to the broker fell silent: check the network if this goes on"},
};

static K_KERNEL_STACK_DEFINE(stack, CONFIG_PQMQTT_NETWORK_STACK_SIZE);
static struct k_thread thread;

static struct k_spinlock failure_lock;
static struct verdict last_failure;

/* A problem that lasts is logged once. */
static void report(const struct pqmqtt_provision *provision, const struct problem *problem)
{
	K_SPINLOCK(&failure_lock)
	{
		last_failure =
			(struct verdict){atomic_get(&pqmqtt_exchange.restart_served), problem};
	}
	if (atomic_ptr_set(&pqmqtt_exchange.problem, (void *)problem->text) == problem->text) {
		return;
	}
	if (problem->step < STEP_BROKER) {
		LOG_ERR("%s", problem->text);
	} else {
		LOG_ERR("%s:%u: %s", provision->broker_host, provision->broker_port, problem->text);
	}
}

/* One try at everything. Returns what ended it, or NULL if a restart did. */
static const struct problem *attempt(const struct pqmqtt_provision *provision)
{
	enum broker_end end;

	/* A broker that keeps no retained messages refuses a retained will, or closes with no word.
	 */
	for (bool retain = true;; retain = false) {
		const struct problem *problem = pqmqtt_link_open(provision);

		if (problem != NULL) {
			return problem;
		}
		end = pqmqtt_broker_serve(provision, retain);
		problem = pqmqtt_link_close(end == BROKER_NO_ANSWER);
		if (end == BROKER_RESTARTED) {
			return NULL;
		}
		if (problem != NULL) {
			return problem;
		}
		if (!retain || (end != BROKER_UNREACHABLE && end != BROKER_CONNECTION_REFUSED)) {
			break;
		}
	}
	return end == BROKER_UNREACHABLE ? &pqmqtt_no_broker : &broker_problems[end];
}

static void rest(uint32_t ms)
{
	while (ms > 0 && pqmqtt_exchange_is_current()) {
		uint32_t part = MIN(ms, LONGEST_SLEEP_MS);

		pqmqtt_supervision_feed(THREAD_NETWORK);
		k_msleep((int32_t)part);
		ms -= part;
	}
}

/* Not inline, so that its copy is off the stack during an attempt. */
static __noinline void take_settings(struct pqmqtt_provision *provision)
{
	struct pqmqtt_provision newest;

	atomic_set(&pqmqtt_exchange.restart_served, atomic_get(&pqmqtt_exchange.restarts));
	pqmqtt_settings_copy(&newest);
	if (strcmp(newest.wifi_ssid, provision->wifi_ssid) != 0 ||
	    strcmp(newest.wifi_password, provision->wifi_password) != 0) {
		pqmqtt_link_forget_network();
	}
	*provision = newest;
	pqc_wipe(&newest, sizeof(newest));
}

static FUNC_NORETURN void run(void *unused1, void *unused2, void *unused3)
{
	static struct pqmqtt_provision provision;
	uint32_t backoff_ms = BACKOFF_MIN_MS;

	while (true) {
		atomic_val_t link = atomic_get(&pqmqtt_exchange.link);
		int64_t start = k_uptime_get();
		const struct problem *problem;

		pqmqtt_supervision_feed(THREAD_NETWORK);
		if (!pqmqtt_exchange_is_current()) {
			backoff_ms = BACKOFF_MIN_MS;
		}
		take_settings(&provision);
		problem = attempt(&provision);
		if (problem != NULL) {
			report(&provision, problem);
		}
		if (atomic_get(&pqmqtt_exchange.link) != link &&
		    k_uptime_get() - start >= STABLE_MS) {
			backoff_ms = BACKOFF_MIN_MS;
		}
		/* Jitter keeps a fleet from coming back all at once. */
		rest(backoff_ms / 2 + sys_rand32_get() % (backoff_ms / 2));
		backoff_ms = MIN(2 * backoff_ms, CONFIG_PQMQTT_BACKOFF_MAX_MS);
	}
}

void pqmqtt_network_start(void)
{
	k_thread_create(&thread, stack, K_KERNEL_STACK_SIZEOF(stack), run, NULL, NULL, NULL,
			CONFIG_PQMQTT_NETWORK_PRIORITY, 0, K_NO_WAIT);
	(void)k_thread_name_set(&thread, "pqmqtt_network");
}

struct verdict pqmqtt_network_verdict(void)
{
	struct verdict verdict = {.restart = atomic_get(&pqmqtt_exchange.restart_served)};

	if ((atomic_get(&pqmqtt_exchange.link) & 1) == 0) {
		k_spinlock_key_t key = k_spin_lock(&failure_lock);

		verdict = last_failure;
		k_spin_unlock(&failure_lock, key);
	}
	return verdict;
}
