/* SPDX-License-Identifier: Apache-2.0 */

#include "status.h"

#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

/* What other threads may see, under `lock`. */
static K_MUTEX_DEFINE(lock);
static K_CONDVAR_DEFINE(changed);
static struct {
	struct pqmqtt_status status;
	const char *problem;
	/** The newest request to flush whose samples have all left the outbox. */
	atomic_val_t flushed;
} shared;

static atomic_val_t flush_seen;
/* The newest flush is over once this many samples have left the outbox. */
static uint32_t flush_goal;

static const char *problems[PROBLEM_COUNT];

void pqmqtt_status_report(enum problem_kind kind, const char *problem)
{
	if (problem != NULL && problem != problems[kind]) {
		LOG_ERR("%s", problem);
	}
	problems[kind] = problem;
}

static const char *worst_problem(void)
{
	const char *problem = NULL;

	for (size_t i = 0; i < PROBLEM_COUNT && problem == NULL; i++) {
		problem = problems[i];
	}
	return problem;
}

void pqmqtt_status_share(const struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_status *status = &shared.status;

	k_mutex_lock(&lock, K_FOREVER);
	pqmqtt_publisher_status(publisher, &shared.status);
	shared.problem = worst_problem();
	if (shared.flushed != flush_seen &&
	    (status->backlog == 0 ||
	     (int32_t)(status->delivered + status->overflowed - flush_goal) >= 0)) {
		shared.flushed = flush_seen;
		k_condvar_broadcast(&changed);
	}
	k_mutex_unlock(&lock);
}

void pqmqtt_status_take_flush(struct pqmqtt_publisher *publisher, atomic_val_t request)
{
	struct pqmqtt_status status;

	if (request != flush_seen) {
		pqmqtt_publisher_status(publisher, &status);
		flush_seen = request;
		flush_goal = status.delivered + status.overflowed + status.backlog;
		pqmqtt_publisher_flush(publisher);
	}
}

const char *pqmqtt_status_get(struct pqmqtt_status *status)
{
	const char *problem;

	k_mutex_lock(&lock, K_FOREVER);
	*status = shared.status;
	problem = shared.problem;
	k_mutex_unlock(&lock);
	return problem;
}

int pqmqtt_status_await_flush(atomic_val_t request, k_timeout_t timeout)
{
	k_timepoint_t end = sys_timepoint_calc(timeout);
	int ret = 0;

	k_mutex_lock(&lock, K_FOREVER);
	while (ret == 0 && shared.flushed - request < 0) {
		ret = sys_timepoint_expired(end)
			      ? -ETIMEDOUT
			      : k_condvar_wait(&changed, &lock, sys_timepoint_timeout(end));
	}
	k_mutex_unlock(&lock);
	return ret < 0 ? -ETIMEDOUT : 0;
}
