/* SPDX-License-Identifier: Apache-2.0 */

/* The start, the end and the timers of an 8-bit node's publisher. */

#include <errno.h>

#include "../variant.h"

bool pqmqtt_variant_has_room(const struct pqmqtt_config *config)
{
	return config->memory_size >= PQMQTT_CORE_BYTES &&
	       LESSER(config->scratch_size, config->uplink_size) >= PQMQTT_TINY_BUFFER_BYTES;
}

int pqmqtt_variant_start(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config)
{
	const struct pqmqtt_provision *provision = config->provision;

	if (provision->settings.mode != PQMQTT_MODE_SEALED || provision->mlkem_seed == NULL) {
		return -ENOSYS;
	}
	publisher->handshake.platform = config->platform;

	int ret = pqmqtt_handshake_init(&publisher->handshake, provision, config->platform->crypto,
					config->scratch);

	if (ret != 0) {
		return ret == -ENOTSUP ? -ENOSYS : ret;
	}
	config->platform->read_image(config->scratch, provision->seed, PQMQTT_SEED_BYTES);
	ret = pqmqtt_begin_boot(publisher, config->scratch, config->scratch);
	pqc_wipe(config->scratch, PQMQTT_SEED_BYTES);
	return ret;
}

void pqmqtt_variant_wipe(struct pqmqtt_publisher *publisher)
{
	pqc_wipe(publisher, publisher->memory_size);
}

void pqmqtt_variant_stored(struct pqmqtt_publisher *publisher, uint64_t due_us)
{
	(void)publisher, (void)due_us;
}

void pqmqtt_variant_delivered(struct pqmqtt_publisher *publisher, uint32_t boot)
{
	(void)publisher, (void)boot;
}

uint32_t pqmqtt_variant_settle(struct pqmqtt_publisher *publisher)
{
	(void)publisher;
	return 0;
}

void pqmqtt_variant_link(struct pqmqtt_publisher *publisher)
{
	(void)publisher;
}

uint64_t pqmqtt_variant_deadline(const struct pqmqtt_publisher *publisher, pqmqtt_ticks frame_at)
{
	(void)publisher;
	return frame_at == NEVER ? PQMQTT_NEVER : (uint64_t)frame_at << TICK_SHIFT;
}

/* Its small sectors record the tail often enough, and erase in milliseconds. */
bool pqmqtt_publisher_idle(struct pqmqtt_publisher *publisher)
{
	(void)publisher;
	return false;
}
