/* SPDX-License-Identifier: Apache-2.0 */

/* The publisher's life: its start, its samples, its idle work and its end. */

#include "core.h"

#include <errno.h>

#include <pqmqtt/readings.h>

#include "noise.h"
#include "units.h"

/* A reset makes the device send again what was delivered within this time. */
#define CHECKPOINT_US  (30 * US_PER_S)
#define ERASE_RETRY_US (60 * US_PER_S)

_Static_assert(sizeof(struct pqmqtt_publisher) <= PQMQTT_CORE_BYTES, "the core fits its memory");
_Static_assert(PQMQTT_TINY_BUFFER_BYTES >= NOISE_BYTES, "noise fits the scratch");
_Static_assert(PQMQTT_UPLINK_MIN(PQC_MLDSA_44) >=
		       SEALED_HEADER + FRAME_HEADER + 2 * TLV_HEADER + SAMPLE_HEADER +
			       PQMQTT_READINGS_MAX + SIGNED_TRAILER +
			       PQC_MLDSA_SIG_BYTES(PQC_MLDSA_44) + PQMQTT_TAG_BYTES,
	       "every sample fits a frame");

void pqmqtt_emit(const struct pqmqtt_publisher *publisher, struct pqmqtt_event event)
{
	if (publisher->platform->event != NULL) {
		publisher->platform->event(publisher->platform->context, &event);
	}
}

void pqmqtt_gather_noise(struct pqmqtt_publisher *publisher, uint8_t *scratch)
{
	const struct pqmqtt_platform *platform = publisher->platform;

	memset(scratch, 0, NOISE_BYTES);
	publisher->noise_failed = platform->noise(platform->context, scratch, NOISE_BYTES) != 0 ||
				  !pqmqtt_noise_is_healthy(scratch);
	/* Poor noise is not relied on, but it can only help. */
	pqmqtt_drbg_mix(&publisher->drbg, scratch, NOISE_BYTES);
	pqc_wipe(scratch, NOISE_BYTES);
	if (publisher->noise_failed) {
		publisher->status.noise_failures++;
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_NOISE_FAILED});
	}
}

void pqmqtt_mix_time(struct pqmqtt_publisher *publisher, uint64_t uptime_us)
{
	uint8_t bytes[8];

	put64(bytes, uptime_us);
	pqmqtt_drbg_mix(&publisher->drbg, bytes, sizeof(bytes));
}

void pqmqtt_settle(struct pqmqtt_publisher *publisher)
{
	uint32_t errors = publisher->state.ring.errors + publisher->outbox.ring.errors;
	struct pqmqtt_batch batch;

	while (pqmqtt_sender_land(&publisher->sender, &batch)) {
		publisher->status.delivered += batch.samples;
		if (batch.samples > 0) {
			pqmqtt_emit(publisher,
				    (struct pqmqtt_event){PQMQTT_EVENT_DELIVERED, batch.first.boot,
							  batch.first.count, batch.samples});
		}
	}
	WHEN_MEASURING(pqmqtt_measure_progress(publisher));
#if !PQMQTT_TINY
	errors += publisher->settings_errors;
	if (!publisher->outbox.dirty) {
		publisher->checkpoint_at = PQMQTT_NEVER;
	} else if (publisher->checkpoint_at == PQMQTT_NEVER) {
		publisher->checkpoint_at = pqmqtt_now(publisher) + CHECKPOINT_US;
	}
#endif
	if (errors != publisher->status.flash_errors) {
		publisher->status.flash_errors = errors;
		pqmqtt_emit(publisher, (struct pqmqtt_event){.type = PQMQTT_EVENT_FLASH_ERROR});
	}
}

/* Takes the next boot number and seeds the generator. Nothing uses either until both are stored. */
static int begin_boot(struct pqmqtt_publisher *publisher, uint8_t *scratch)
{
	const struct pqmqtt_platform *platform = publisher->platform;
	struct pqmqtt_state *state = &publisher->state;
	struct pqmqtt_drbg *drbg = &publisher->drbg;
	uint8_t boot[4];

	if (state->boot != 0) {
		state->boot = GREATER(state->boot, publisher->outbox.highest_boot) + 1;
		if (state->boot == 0) {
			return -EOVERFLOW;
		}
	}
	put32(boot, state->boot);
#if PQMQTT_TINY
	/* The noise overwrites it. */
	platform->read_image(scratch, publisher->provision->seed, PQMQTT_SEED_BYTES);
	pqmqtt_drbg_mix(drbg, scratch, PQMQTT_SEED_BYTES);
#else
	pqmqtt_drbg_mix(drbg, publisher->provision->seed, PQMQTT_SEED_BYTES);
#endif
	pqmqtt_drbg_mix(drbg, platform->unique_id, platform->unique_id_len);
	pqmqtt_drbg_mix(drbg, boot, sizeof(boot));
	pqmqtt_drbg_mix(drbg, state->random, sizeof(state->random));
	pqmqtt_gather_noise(publisher, scratch);
	if (publisher->noise_failed && pqmqtt_state_is_blank(state)) {
		return -ENODATA;
	}
	pqmqtt_drbg_generate(drbg, state->random, sizeof(state->random));
	publisher->status.boot = state->boot;
	return pqmqtt_state_renew(state);
}

#if PQMQTT_TINY

static bool has_room(const struct pqmqtt_config *config)
{
	return config->memory_size >= PQMQTT_CORE_BYTES &&
	       LESSER(config->scratch_size, config->uplink_size) >= PQMQTT_TINY_BUFFER_BYTES;
}

static int start(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config)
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
	return begin_boot(publisher, config->scratch);
}

#else

static bool has_room(const struct pqmqtt_config *config)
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
	publisher->trial_until = PQMQTT_NEVER;
	publisher->linked_us = PQMQTT_NEVER;
	publisher->management = management;

	/* The provisioned image names the owner, so a command that brings a site key changes none.
	 */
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
		return ret != 0 ? ret : begin_boot(publisher, config->scratch);
	}
	ret = management != NULL ? begin_boot(publisher, config->scratch) : -ENOSYS;
	if (ret == 0) {
		ret = management->make_keys(publisher);
	}
	return ret != 0 ? ret : load_keys(publisher, config);
}

#endif /* PQMQTT_TINY */

static void wipe(struct pqmqtt_publisher *publisher)
{
#if !PQMQTT_TINY
	if (publisher->manager != NULL) {
		pqc_wipe(publisher->manager, publisher->manager_size);
	}
#endif
	pqc_wipe(publisher, publisher->memory_size);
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
	if (!has_room(config)) {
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
		ret = start(publisher, config);
	}
	if (ret != 0) {
		wipe(publisher);
		return ret;
	}
	UNLESS_TINY(pqmqtt_outbox_checkpoint(&publisher->outbox));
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
		UNLESS_TINY(publisher->due_us[status->count % RECENT] = due_us);
		status->count++;
	}
	return ret;
}

int pqmqtt_publisher_submit(struct pqmqtt_publisher *publisher, uint64_t due_us,
			    const uint8_t *readings, size_t len)
{
	const int ret = store_sample(publisher, due_us, (struct pqmqtt_span){readings, len});
	const uint32_t dropped = publisher->outbox.overflowed - publisher->status.overflowed;

	WHEN_MEASURING(pqmqtt_measure_submitted(publisher));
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
#if !PQMQTT_TINY
	if (publisher->timing_count > 0) {
		publisher->report_at = 0;
	}
#endif
}

void pqmqtt_publisher_link(struct pqmqtt_publisher *publisher, bool up)
{
	publisher->link_up = up;
	UNLESS_TINY(publisher->linked_us = up ? pqmqtt_now(publisher) : PQMQTT_NEVER);
	publisher->unsent_frames = 0;
	if (up) {
		publisher->status.reconnects += publisher->link_was_up;
		publisher->link_was_up = true;
		pqmqtt_contact_link_up(&publisher->contact);
		pqmqtt_sender_link_up(&publisher->sender, pqmqtt_ticks_now(publisher));
	}
}

#if PQMQTT_TINY

/* Its small sectors record the tail often enough, and erase in milliseconds. */
bool pqmqtt_publisher_idle(struct pqmqtt_publisher *publisher)
{
	(void)publisher;
	return false;
}

#else

/* An erase stops a microcontroller for tens of milliseconds, so it waits until nothing travels. */
static bool is_quiet(const struct pqmqtt_publisher *publisher)
{
	return !publisher->link_up ||
	       (publisher->contact.phase == PHASE_LIVE && publisher->contact.unanswered == 0 &&
		!publisher->handshake.pending && publisher->unsent_frames == 0 &&
		publisher->sender.flight_count == 0);
}

static bool may_commit(const struct pqmqtt_publisher *publisher)
{
	const uint8_t mode = publisher->provision->settings.mode;

	/* It needs fresh entropy, and a session that answered this boot's own probe. */
	return publisher->contact.phase == PHASE_LIVE && !publisher->noise_failed &&
	       mode != PQMQTT_MODE_SEALED && mode != PQMQTT_MODE_PLAIN;
}

bool pqmqtt_publisher_idle(struct pqmqtt_publisher *publisher)
{
	const uint64_t now = pqmqtt_now(publisher);

	if (now >= publisher->trial_until) {
		publisher->management->end_trial(publisher, false);
	} else if (now >= publisher->checkpoint_at) {
		publisher->checkpoint_at = PQMQTT_NEVER;
		pqmqtt_outbox_checkpoint(&publisher->outbox);
	} else if (now >= publisher->erase_at && is_quiet(publisher) &&
		   pqmqtt_outbox_wants_erase(&publisher->outbox)) {
		if (pqmqtt_outbox_erase_ahead(&publisher->outbox) != 0) {
			publisher->erase_at = now + ERASE_RETRY_US;
		}
	} else {
		return may_commit(publisher) &&
		       pqmqtt_signer_commit(&publisher->signer, &publisher->drbg,
					    publisher->status.boot, publisher->session.exported);
	}
	pqmqtt_settle(publisher);
	return true;
}

#endif /* PQMQTT_TINY */

uint64_t pqmqtt_publisher_deadline(const struct pqmqtt_publisher *publisher)
{
	pqmqtt_ticks frame_at = NEVER;

	if (publisher->link_up) {
		frame_at = pqmqtt_contact_deadline(&publisher->contact);
	}
	if (publisher->link_up && publisher->contact.phase == PHASE_LIVE) {
		const pqmqtt_ticks samples_at = pqmqtt_sender_deadline(&publisher->sender);

		frame_at = LESSER(frame_at, samples_at);
		UNLESS_TINY(frame_at = LESSER(frame_at, publisher->report_at));
		UNLESS_TINY(frame_at = LESSER(frame_at, publisher->announce_at));
	}
	frame_at = GREATER(frame_at, publisher->build_at);
#if PQMQTT_TINY
	return frame_at == NEVER ? PQMQTT_NEVER : (uint64_t)frame_at << TICK_SHIFT;
#else
	return LESSER(frame_at, LESSER(publisher->checkpoint_at, publisher->trial_until));
#endif
}

void pqmqtt_publisher_status(const struct pqmqtt_publisher *publisher, struct pqmqtt_status *status)
{
	*status = publisher->status;
	status->backlog = pqmqtt_outbox_after(&publisher->outbox, publisher->outbox.tail);
	status->session = publisher->contact.phase == PHASE_LIVE;
	status->drained = status->backlog == 0 && publisher->outbox.gap.dropped == 0;
	UNLESS_TINY(status->drained &= publisher->timing_count == 0);
}

void pqmqtt_publisher_close(struct pqmqtt_publisher *publisher)
{
	pqmqtt_outbox_checkpoint(&publisher->outbox);
	wipe(publisher);
}
