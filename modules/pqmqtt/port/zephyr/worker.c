/* SPDX-License-Identifier: Apache-2.0 */

/** @file The crypto thread: it alone calls the core, and so does all the cryptography. */

#include "buffers.h"
#include "events.h"
#include "status.h"
#include "worker.h"

#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

#if defined(CONFIG_PQMQTT_SIGN_ONLINE)
#define SIGNING       pqmqtt_sign_online
#define SIGNING_BYTES PQMQTT_SIGN_ONLINE_BYTES(LARGEST_MLDSA, CONFIG_PQMQTT_COMMITMENTS)
#elif defined(CONFIG_PQMQTT_SIGN_DUAL)
#define SIGNING       pqmqtt_sign_dual
#define SIGNING_BYTES PQMQTT_SIGN_DUAL_BYTES(LARGEST_MLDSA)
#elif defined(CONFIG_PQMQTT_SIGN_CACHED)
#define SIGNING       pqmqtt_sign_cached
#define SIGNING_BYTES PQMQTT_SIGN_CACHED_BYTES(LARGEST_MLDSA)
#else
#define SIGNING       pqmqtt_sign_packed
#define SIGNING_BYTES PQMQTT_SIGN_PACKED_BYTES(LARGEST_MLDSA)
#endif

BUILD_ASSERT(!IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_VERIFY_ONLY),
	     "a publisher signs: turn off CONFIG_PQCRYPTO_MLDSA_VERIFY_ONLY");
BUILD_ASSERT(CONFIG_PQMQTT_UPLINK_SIZE >= PQMQTT_UPLINK_MIN(LARGEST_MLDSA),
	     "CONFIG_PQMQTT_UPLINK_SIZE is too small for the largest ML-DSA set");

BUILD_ASSERT(!IS_ENABLED(CONFIG_PQMQTT_COMMANDS) ||
		     CONFIG_PQMQTT_UPLINK_SIZE >=
			     PQMQTT_MANAGED_UPLINK_MIN(LARGEST_MLDSA, LARGEST_MLKEM),
	     "CONFIG_PQMQTT_UPLINK_SIZE is too small for CONFIG_PQMQTT_COMMANDS");

static K_KERNEL_STACK_DEFINE(stack, CONFIG_PQMQTT_CRYPTO_STACK_SIZE);
static struct k_thread thread;
static K_SEM_DEFINE(initialised, 0, 1);
K_MSGQ_DEFINE(pqmqtt_samples, sizeof(struct sample), CONFIG_PQMQTT_SAMPLE_QUEUE, 8);

static uint8_t memory[PQMQTT_MEMORY_BYTES(LARGEST_MLKEM, SIGNING_BYTES)] __aligned(8);
#ifdef CONFIG_PQMQTT_COMMANDS
static uint8_t management[PQMQTT_MANAGEMENT_BYTES(LARGEST_MLDSA, LARGEST_MLKEM)] __aligned(8);
#endif

static struct pqmqtt_platform platform;
static struct pqmqtt_publisher *publisher;
static atomic_val_t link_seen;
/* The link over which the last authentic frame came. */
static atomic_t link_answered;
static atomic_t flush_requests;

static uint64_t uptime_us(void *context)
{
	return pqmqtt_client_uptime_us();
}

static void take_link(void)
{
	while (link_seen != atomic_get(&pqmqtt_exchange.link)) {
		bool up = (++link_seen & 1) != 0;
		struct uplink *unsent;

		while (!up && (unsent = k_fifo_get(&pqmqtt_exchange.to_send, K_NO_WAIT)) != NULL) {
			pqmqtt_buffers_put(unsent);
		}
		/* An answer over a link made with the old settings must not prove the new ones. */
		pqmqtt_publisher_link(publisher, up && pqmqtt_exchange_is_current());
		pqmqtt_events_tell(&(struct pqmqtt_client_event){
			.type = up ? PQMQTT_CLIENT_CONNECTED : PQMQTT_CLIENT_DISCONNECTED});
	}
}

static void take_returned(void)
{
	struct uplink *uplink;

	while ((uplink = k_fifo_get(&pqmqtt_exchange.returned, K_NO_WAIT)) != NULL) {
		struct pqmqtt_outgoing *frame = &uplink->outgoing;

		pqmqtt_buffers_put(uplink);
		if (uplink->sent_us == PQMQTT_NEVER) {
			continue;
		}
		pqmqtt_publisher_sent(publisher, frame, uplink->sent_us);
		if (frame->samples > 0) {
			pqmqtt_events_tell(&(struct pqmqtt_client_event){
				.type = PQMQTT_CLIENT_PUBLISHED,
				.samples = frame->samples,
				.boot = frame->boot,
				.count = frame->count,
				.frame.mode = pqmqtt_mode_name(frame->mode),
				.frame.qos = frame->qos,
				.frame.bytes = frame->len,
				.frame.sign_us = frame->stages.sign_us,
				.frame.seal_us = frame->stages.seal_us,
				.frame.send_us = frame->stages.send_us,
			});
		}
	}
}

static void take_downlink(void)
{
	struct downlink *downlink = &pqmqtt_exchange.downlink;
	bool fits;
	int ret;

	if (!atomic_get(&downlink->full)) {
		return;
	}
	fits = downlink->len <= sizeof(downlink->data);
	ret = pqmqtt_publisher_receive(publisher, fits ? downlink->data : NULL,
				       fits ? downlink->len : 0, downlink->arrived_us);
	if (ret < 0) {
		LOG_WRN("dropped a downlink of %zu bytes (%d)", downlink->len, ret);
	} else {
		atomic_set(&link_answered, link_seen);
	}
	atomic_clear(&downlink->full);
	pqmqtt_link_wake();
	if (pqmqtt_events_take_session()) {
		/* A new board is ready by now, and whoever hears the event must find it so. */
		pqmqtt_status_share(publisher);
		pqmqtt_events_tell(&(struct pqmqtt_client_event){.type = PQMQTT_CLIENT_SESSION});
	}
}

/* Takes only those that wait now, so that a busy application cannot keep frames from going. */
static void take_samples(void)
{
	static struct sample sample;

	for (uint32_t left = k_msgq_num_used_get(&pqmqtt_samples); left > 0; left--) {
		struct pqmqtt_client_event event = {.type = PQMQTT_CLIENT_REFUSED, .samples = 1};
		struct pqmqtt_status status;

		(void)k_msgq_get(&pqmqtt_samples, &sample, K_NO_WAIT);
		event.error = pqmqtt_publisher_submit(publisher, sample.due_us, sample.readings,
						      sample.len);
		if (event.error == -EBADMSG) {
			/* The fault is this sample's alone. */
			LOG_ERR("%s", pqmqtt_publisher_strerror(event.error));
		} else {
			pqmqtt_status_report(
				PROBLEM_STORE,
				event.error < 0 ? pqmqtt_publisher_strerror(event.error) : NULL);
		}
		if (event.error == 0) {
			pqmqtt_publisher_status(publisher, &status);
			event.type = PQMQTT_CLIENT_STORED;
			event.boot = status.boot;
			event.count = status.count - 1;
		}
		pqmqtt_events_tell(&event);
		pqmqtt_supervision_feed(THREAD_CRYPTO);
	}
}

static void hand_over(void)
{
	k_fifo_put(&pqmqtt_exchange.to_send, pqmqtt_buffers_take());
	pqmqtt_link_wake();
}

/* The modem takes a millisecond to prompt, and is far slower to take the bytes than we to seal. */
static void on_sealed(void *context, const uint8_t *end)
{
	if (!pqmqtt_exchange_release(end)) {
		hand_over();
	}
}

static bool build_frame(void)
{
	struct uplink *uplink = pqmqtt_buffers_next();
	int ret;

	if (uplink == NULL) {
		return false;
	}
	ret = pqmqtt_publisher_next(publisher, uplink->data, &uplink->outgoing);
	if (!pqmqtt_exchange_release(NULL) && ret > 0) {
		hand_over();
	}
	if (ret != 0) {
		pqmqtt_status_report(PROBLEM_FRAME,
				     ret < 0 ? pqmqtt_publisher_strerror(ret) : NULL);
	}
	return ret > 0;
}

static k_timeout_t time_to_sleep(void)
{
	uint64_t now = pqmqtt_client_uptime_us();
	uint64_t deadline =
		pqmqtt_buffers_next() != NULL ? pqmqtt_publisher_deadline(publisher) : PQMQTT_NEVER;

	/* Never zero: a frame that is due and cannot be built must not starve lower threads. */
	return deadline <= now ? K_MSEC(1)
			       : K_USEC(MIN(deadline - now, LONGEST_SLEEP_MS * USEC_PER_MSEC));
}

static FUNC_NORETURN void serve(void)
{
	while (true) {
		/* Read first, so that a flush covers every sample submitted before it. */
		atomic_val_t flush = atomic_get(&flush_requests);
		bool worked;

		take_returned();
		take_link();
		take_downlink();
		take_samples();
		pqmqtt_buffers_lend(pqmqtt_publisher_provision(publisher));
		pqmqtt_status_take_flush(publisher, flush);
		/* Idle work may be an erase, which would hold up a frame on its way out. */
		worked = build_frame() ||
			 (!pqmqtt_buffers_are_travelling() && pqmqtt_publisher_idle(publisher));
		pqmqtt_status_share(publisher);
		pqmqtt_supervision_feed(THREAD_CRYPTO);
		if (!worked) {
			pqmqtt_exchange_sleep(time_to_sleep());
		}
	}
}

static void run(void *provision, void *result, void *unused)
{
	const struct pqmqtt_config config = {
		.provision = provision,
		.platform = &platform,
		.signing = &SIGNING,
		.memory = memory,
		.memory_size = sizeof(memory),
		.scratch = (uint8_t *)pqmqtt_uplinks,
		.scratch_size = sizeof(pqmqtt_uplinks),
		.uplink_size = sizeof(pqmqtt_uplinks[0].data),
#ifdef CONFIG_PQMQTT_COMMANDS
		.management = &pqmqtt_management,
		.management_memory = management,
		.management_size = sizeof(management),
#endif
#ifdef CONFIG_PQMQTT_UPDATE
		.updating = &pqmqtt_updating,
		.firmware = pqmqtt_firmware_open(),
#endif
	};
	int ret = pqmqtt_publisher_init(&publisher, &config);

	if (ret == 0) {
		pqmqtt_firmware_started();
		pqmqtt_events_follow(pqmqtt_publisher_provision(publisher));
		for (size_t i = 0; i < UPLINKS; i++) {
			pqmqtt_buffers_put(&pqmqtt_uplinks[i]);
		}
		pqmqtt_status_share(publisher);
	}
	*(int *)result = ret;
	k_sem_give(&initialised);
	if (ret == 0) {
		serve();
	}
}

int pqmqtt_worker_start(const struct pqmqtt_provision *provision,
			const struct pqmqtt_platform *hardware,
			const struct pqmqtt_client_config *config)
{
	int result = 0;

	k_fifo_init(&pqmqtt_exchange.to_send);
	k_fifo_init(&pqmqtt_exchange.returned);
	platform = *hardware;
	platform.uptime_us = uptime_us;
	platform.sealed = on_sealed;
	pqmqtt_events_init(&platform, config);
	k_thread_create(&thread, stack, K_KERNEL_STACK_SIZEOF(stack), run, (void *)provision,
			&result, NULL, K_PRIO_PREEMPT(CONFIG_PQMQTT_CRYPTO_PRIORITY), 0, K_NO_WAIT);
	(void)k_thread_name_set(&thread, "pqmqtt_crypto");
	(void)k_sem_take(&initialised, K_FOREVER);
	return result;
}

bool pqmqtt_worker_is_answered(void)
{
	struct pqmqtt_status status;

	(void)pqmqtt_status_get(&status);
	return status.session && atomic_get(&link_answered) == atomic_get(&pqmqtt_exchange.link);
}

int pqmqtt_worker_submit(const struct sample *sample, k_timeout_t timeout)
{
	struct pqmqtt_status status;

	(void)pqmqtt_status_get(&status);
	if (status.boot == 0) {
		return -EAGAIN;
	}
	/* A callback would wait for its own thread to make room. */
	if (k_msgq_put(&pqmqtt_samples, sample, k_current_get() == &thread ? K_NO_WAIT : timeout) <
	    0) {
		return -ENOBUFS;
	}
	pqmqtt_exchange_wake();
	return 0;
}

int pqmqtt_worker_flush(k_timeout_t timeout)
{
	atomic_val_t request = atomic_inc(&flush_requests) + 1;

	pqmqtt_exchange_wake();
	return k_current_get() == &thread ? -EDEADLK : pqmqtt_status_await_flush(request, timeout);
}
