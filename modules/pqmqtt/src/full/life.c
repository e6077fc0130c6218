/* SPDX-License-Identifier: Apache-2.0 */

/* The start, the end and the timers of a publisher that signs and can be managed. */

#include <errno.h>

#include "../variant.h"

/* A reset makes the device send again what was delivered within this time. */
#define CHECKPOINT_US (30 * US_PER_S)

bool pqmqtt_variant_has_room(const struct pqmqtt_config *config)
{
	const struct pqmqtt_provision *provision = config->provision;

	return config->memory_size >= PQMQTT_MEMORY_BYTES(provision->mlkem, 0) &&
	       config->scratch_size >= PQMQTT_SCRATCH_BYTES(provision->mldsa) &&
	       config->uplink_size >= PQMQTT_UPLINK_MIN(provision->mldsa);
}

static int load_keys(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config)
{
	const size_t before_signer = PQMQTT_MEMORY_BYTES(config->provision->mlkem, 0);
	uint8_t *memory = config->memory;

	publisher->signer = (struct pqmqtt_signer){.way = config->signing,
						   .provision = publisher->provision,
						   .helper = config->platform->helper,
						   .memory = (void *)(memory + before_signer),
						   .size = config->memory_size - before_signer};

	int ret = pqmqtt_handshake_init(&publisher->handshake, publisher->provision,
					config->platform->crypto, memory + PQMQTT_CORE_BYTES);

	if (ret == 0) {
		ret = pqmqtt_signer_init(&publisher->signer, config->scratch);
	}
	return ret == -ENOTSUP ? -ENOSYS : ret;
}

static int start(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config)
{
	const struct pqmqtt_management *management = config->management;

	publisher->checkpoint_at = PQMQTT_NEVER;
	publisher->report_at = PQMQTT_NEVER;
	publisher->announce_at = PQMQTT_NEVER;
	publisher->pull_at = PQMQTT_NEVER;
	publisher->linked_us = PQMQTT_NEVER;
	publisher->management = management;

	/* The provisioned image names the owner, so a new site key by command changes none. */
	const struct pqmqtt_owner owner = pqmqtt_owner_of(config->provision);
	int ret = pqmqtt_outbox_claim(&publisher->outbox, &owner);

	if (ret == 0 && management != NULL) {
		ret = management->load(publisher, config);
	}
	if (ret != 0) {
		return ret;
	}
	/* Where it can, all that may refuse comes before a boot number is spent. */
	if (publisher->provision->mldsa_seed != NULL) {
		ret = load_keys(publisher, config);
		return ret != 0 ? ret
				: pqmqtt_begin_boot(publisher, publisher->provision->seed,
						    config->scratch);
	}
	ret = management != NULL
		      ? pqmqtt_begin_boot(publisher, publisher->provision->seed, config->scratch)
		      : -ENOSYS;
	if (ret == 0) {
		ret = management->make_keys(publisher);
	}
	return ret != 0 ? ret : load_keys(publisher, config);
}

int pqmqtt_variant_start(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config)
{
	const int ret = start(publisher, config);

	if (ret == 0) {
		pqmqtt_outbox_checkpoint(&publisher->outbox);
	}
	return ret;
}

void pqmqtt_variant_wipe(struct pqmqtt_publisher *publisher)
{
	if (publisher->manager != NULL) {
		pqc_wipe(publisher->manager, publisher->manager_size);
	}
	pqc_wipe(publisher, publisher->memory_size);
}

void pqmqtt_variant_stored(struct pqmqtt_publisher *publisher, uint64_t due_us)
{
	publisher->due_us[publisher->status.count % RECENT] = due_us;
}

void pqmqtt_variant_delivered(struct pqmqtt_publisher *publisher, uint32_t boot)
{
	publisher->delivered_boot = boot;
}

uint32_t pqmqtt_variant_settle(struct pqmqtt_publisher *publisher)
{
	pqmqtt_losses_follow(&publisher->losses, &publisher->outbox,
			     publisher->sender.unsent.cursor.place);
	if (!publisher->outbox.dirty) {
		publisher->checkpoint_at = PQMQTT_NEVER;
	} else if (publisher->checkpoint_at == PQMQTT_NEVER) {
		publisher->checkpoint_at = pqmqtt_now(publisher) + CHECKPOINT_US;
	}
	return publisher->settings_errors;
}

void pqmqtt_variant_link(struct pqmqtt_publisher *publisher)
{
	publisher->linked_us = publisher->link_up ? pqmqtt_now(publisher) : PQMQTT_NEVER;
}

uint64_t pqmqtt_variant_deadline(const struct pqmqtt_publisher *publisher, pqmqtt_ticks frame_at)
{
	const uint64_t manage_at = publisher->management != NULL
					   ? publisher->management->deadline(publisher)
					   : PQMQTT_NEVER;

	return LESSER(frame_at, LESSER(publisher->checkpoint_at, manage_at));
}
