/* SPDX-License-Identifier: Apache-2.0 */

/* The publisher's life: its start, its samples and its end. */

#include "variant.h"

#include <errno.h>

#include <pqmqtt/readings.h>

#include "units.h"

_Static_assert(sizeof(struct pqmqtt_publisher) <= PQMQTT_CORE_BYTES, "the core fits its memory");
_Static_assert(PQMQTT_UPLINK_MIN(PQC_MLDSA_44) >=
		       SEALED_HEADER + FRAME_HEADER + 2 * TLV_HEADER + SAMPLE_HEADER +
			       PQMQTT_READINGS_MAX + SIGNED_TRAILER +
			       PQC_MLDSA_SIG_BYTES(PQC_MLDSA_44) + PQMQTT_TAG_BYTES,
	       "every sample fits a frame");

void pqmqtt_settle(struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_batch batch;

	while (pqmqtt_sender_land(&publisher->sender, &batch)) {
		publisher->status.delivered += batch.samples;
		if (batch.samples > 0) {
			pqmqtt_variant_delivered(publisher, batch.first.boot);
			pqmqtt_emit(publisher,
				    (struct pqmqtt_event){PQMQTT_EVENT_DELIVERED, batch.first.boot,
							  batch.first.count, batch.samples});
		}
	}
	if (measuring != NULL) {
		measuring->progress(publisher);
	}

	const uint32_t errors = publisher->state.ring.errors + publisher->outbox.ring.errors +
				pqmqtt_variant_settle(publisher);

	if (errors != publisher->status.flash_errors) {
		publisher->status.flash_errors = errors;
		pqmqtt_tell(publisher, PQMQTT_EVENT_FLASH_ERROR);
	}
}

int pqmqtt_publisher_init(struct pqmqtt_publisher **result, const struct pqmqtt_config *config)
{
	const struct pqmqtt_provision *provision = config->provision;
	const struct pqmqtt_platform *platform = config->platform;
	struct pqmqtt_publisher *publisher = config->memory;

	*result = NULL;
	if ((uintptr_t)config->memory % _Alignof(struct pqmqtt_publisher) != 0 ||
	    config->uplink_size > PQMQTT_UPLINK_MAX) {
		return -EINVAL;
	}
	if (!pqmqtt_variant_has_room(config)) {
		return -ENOMEM;
	}
	memset(publisher, 0, sizeof(*publisher));
	publisher->platform = platform;
	publisher->provision = provision;
	publisher->memory_size = config->memory_size;
	publisher->uplink_size = config->uplink_size;

	int ret = pqmqtt_state_load(&publisher->state, &platform->state);

	if (ret == 0) {
		ret = pqmqtt_outbox_mount(&publisher->outbox, &platform->outbox,
					  provision->settings.refuse_when_full);
	}
	if (ret == 0) {
		ret = pqmqtt_variant_start(publisher, config);
	}
	if (ret != 0) {
		pqmqtt_variant_wipe(publisher);
		return ret;
	}
	pqmqtt_sender_init(&publisher->sender, &publisher->provision->settings, &publisher->outbox);
	pqmqtt_contact_init(&publisher->contact, &publisher->provision->settings, &publisher->drbg);
	pqmqtt_settle(publisher);
	*result = publisher;
	return 0;
}

const struct pqmqtt_provision *pqmqtt_publisher_provision(const struct pqmqtt_publisher *publisher)
{
	return publisher->provision;
}

void pqmqtt_publisher_set_time(struct pqmqtt_publisher *publisher, uint64_t unix_us)
{
	pqmqtt_clock_assume(&publisher->clock, pqmqtt_now(publisher), unix_us);
}

static int store_sample(struct pqmqtt_publisher *publisher, uint64_t due_us,
			struct pqmqtt_span readings)
{
	struct pqmqtt_status *status = &publisher->status;
	const struct pqmqtt_sample_id id = {status->boot, status->count};

	if (readings.len > PQMQTT_READINGS_MAX) {
		return -EMSGSIZE;
	}
	if (pqmqtt_check_readings(readings) != 0) {
		return -EBADMSG;
	}
	if (id.boot == 0) {
		return -EAGAIN;
	}
	if (id.count == UINT32_MAX) {
		return -EOVERFLOW;
	}

	int ret = pqmqtt_outbox_append(&publisher->outbox, id,
				       pqmqtt_clock_time(&publisher->clock, due_us), readings);

	/* A write that failed may yet be read one day, so its number is spent too. */
	if (ret == 0 || ret == -EIO) {
		pqmqtt_variant_stored(publisher, due_us);
		status->count++;
	}
	return ret;
}

int pqmqtt_publisher_submit(struct pqmqtt_publisher *publisher, uint64_t due_us,
			    const uint8_t *readings, size_t len)
{
	const int ret = store_sample(publisher, due_us, (struct pqmqtt_span){readings, len});
	const uint32_t dropped = publisher->outbox.overflowed - publisher->status.overflowed;

	if (measuring != NULL) {
		measuring->submitted(publisher);
	}
	publisher->status.refused += ret != 0;
	publisher->status.overflowed += dropped;
	if (dropped > 0) {
		pqmqtt_contact_probe_by(&publisher->contact, 0);
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_OVERFLOW,
							     .samples = dropped});
	}
	pqmqtt_sender_appended(&publisher->sender, TICKS_OF_US(due_us));
	pqmqtt_settle(publisher);
	return ret;
}

void pqmqtt_publisher_flush(struct pqmqtt_publisher *publisher)
{
	pqmqtt_sender_flush(&publisher->sender);
	pqmqtt_variant_flush(publisher);
}

void pqmqtt_publisher_link(struct pqmqtt_publisher *publisher, bool up)
{
	publisher->status.reconnects += up && !publisher->link_up && publisher->link_was_up;
	publisher->link_up = up;
	pqmqtt_variant_link(publisher);
	publisher->unsent_frames = 0;
	if (up) {
		publisher->link_was_up = true;
		pqmqtt_contact_link_up(&publisher->contact);
		pqmqtt_sender_link_up(&publisher->sender, pqmqtt_ticks_now(publisher));
	}
}

uint64_t pqmqtt_publisher_deadline(const struct pqmqtt_publisher *publisher)
{
	pqmqtt_ticks frame_at = NEVER;

	if (publisher->link_up) {
		frame_at = pqmqtt_contact_deadline(&publisher->contact);
	}
	if (publisher->link_up && publisher->contact.phase == PHASE_LIVE) {
		const pqmqtt_ticks samples_at = pqmqtt_sender_deadline(&publisher->sender);
		const pqmqtt_ticks other_at = pqmqtt_variant_frame_at(publisher);

		frame_at = LESSER(frame_at, samples_at);
		frame_at = LESSER(frame_at, other_at);
	}
	return pqmqtt_variant_deadline(publisher, GREATER(frame_at, publisher->build_at));
}

void pqmqtt_publisher_status(const struct pqmqtt_publisher *publisher, struct pqmqtt_status *status)
{
	*status = publisher->status;
	status->backlog = pqmqtt_outbox_after(&publisher->outbox, publisher->outbox.tail);
	status->session = publisher->contact.phase == PHASE_LIVE;
	status->drained = status->backlog == 0 && publisher->outbox.gap.dropped == 0 &&
			  !pqmqtt_variant_has_reports(publisher);
}

void pqmqtt_publisher_close(struct pqmqtt_publisher *publisher)
{
	pqmqtt_outbox_checkpoint(&publisher->outbox);
	pqmqtt_variant_wipe(publisher);
}
