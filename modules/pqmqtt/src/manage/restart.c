/* SPDX-License-Identifier: Apache-2.0 */

/* Restarts the board, for a command or an update, once the site has heard of it. */

#include "../units.h"
#include "manager.h"

#define ASK_AGAIN_US US_PER_S

void pqmqtt_plan_restart(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_manager *manager = publisher->manager;

	/* A reply to the next probe brings it forward. */
	manager->restart_planned_us = pqmqtt_now(publisher);
	manager->restart_at =
		manager->restart_planned_us + publisher->provision->settings.timeout_ms * US_PER_MS;
}

void pqmqtt_restart_now(struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_platform *platform = publisher->platform;

	publisher->manager->restart_at = PQMQTT_NEVER;
	pqmqtt_outbox_checkpoint(&publisher->outbox);
	platform->restart(platform->context);
}

void pqmqtt_try_restart(struct pqmqtt_publisher *publisher)
{
	const struct pqmqtt_platform *platform = publisher->platform;
	struct pqmqtt_manager *manager = publisher->manager;

	if (platform->may_restart != NULL && !platform->may_restart(platform->context)) {
		manager->restart_at = pqmqtt_now(publisher) + ASK_AGAIN_US;
		return;
	}
	if (manager->updating != NULL) {
		manager->updating->install(publisher);
	}
	pqmqtt_restart_now(publisher);
}
