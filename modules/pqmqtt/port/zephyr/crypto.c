/* SPDX-License-Identifier: Apache-2.0 */

/** @file The crypto thread, which alone calls the core. */

#include "crypto.h"
#include "settings.h"

#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

#if defined(CONFIG_PQMQTT_SIGN_ONLINE)
#define SIGNING       pqmqtt_sign_online
#define SIGNING_BYTES PQMQTT_SIGN_ONLINE_BYTES(LARGEST_MLDSA, CONFIG_PQMQTT_COMMITMENTS)
#elif defined(CONFIG_PQMQTT_SIGN_CACHED)
#define SIGNING       pqmqtt_sign_cached
#define SIGNING_BYTES PQMQTT_SIGN_CACHED_BYTES(LARGEST_MLDSA)
#else
#define SIGNING       pqmqtt_sign_packed
#define SIGNING_BYTES PQMQTT_SIGN_PACKED_BYTES(LARGEST_MLDSA)
#endif

#define UPLINKS 2

BUILD_ASSERT(!IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_VERIFY_ONLY),
	     "a publisher signs: turn off CONFIG_PQCRYPTO_MLDSA_VERIFY_ONLY");
BUILD_ASSERT(CONFIG_PQMQTT_UPLINK_SIZE >= PQMQTT_UPLINK_MIN(LARGEST_MLDSA),
	     "CONFIG_PQMQTT_UPLINK_SIZE is too small for the largest ML-DSA set");

BUILD_ASSERT(!IS_ENABLED(CONFIG_PQMQTT_COMMANDS) ||
		     CONFIG_PQMQTT_UPLINK_SIZE >=
			     PQMQTT_MANAGED_UPLINK_MIN(LARGEST_MLDSA, LARGEST_MLKEM),
	     "CONFIG_PQMQTT_UPLINK_SIZE is too small for CONFIG_PQMQTT_COMMANDS");

struct exchange pqmqtt_exchange;

static K_KERNEL_STACK_DEFINE(stack, CONFIG_PQMQTT_CRYPTO_STACK_SIZE);
static struct k_thread thread;
static K_SEM_DEFINE(wake, 0, 1);
static K_SEM_DEFINE(initialised, 0, 1);
K_MSGQ_DEFINE(pqmqtt_samples, sizeof(struct sample), CONFIG_PQMQTT_SAMPLE_QUEUE, 8);

static uint8_t memory[PQMQTT_MEMORY_BYTES(LARGEST_MLKEM, SIGNING_BYTES)] __aligned(8);
#ifdef CONFIG_PQMQTT_COMMANDS
static uint8_t management[PQMQTT_MANAGEMENT_BYTES(LARGEST_MLDSA, LARGEST_MLKEM)] __aligned(8);
#endif
static struct uplink uplinks[UPLINKS];
static struct uplink *spare[UPLINKS];
static size_t spare_count;

static struct pqmqtt_platform platform;
static struct pqmqtt_client_config client;
static struct pqmqtt_publisher *publisher;
static const struct pqmqtt_provision *in_force;
static atomic_val_t link_seen;
/* The link over which the last authentic frame came. */
static atomic_t link_answered;

static K_MUTEX_DEFINE(borrower);
static K_SEM_DEFINE(lent, 0, 1);
static struct {
	atomic_t asked;
	atomic_t over;
	buffer_filler fill;
	void *context;
	struct uplink *uplink;
} loan;

/* What other threads may see, under `lock`. */
static K_MUTEX_DEFINE(lock);
static K_CONDVAR_DEFINE(changed);
static struct {
	struct pqmqtt_status status;
	const char *problem;
	/** The newest request to flush whose samples have all left the outbox. */
	atomic_val_t flushed;
} shared;

static atomic_t flush_requests;
static atomic_val_t flush_seen;
/* The newest flush is over once this many samples have left the outbox. */
static uint32_t flush_goal;
static bool session_is_new;

/* Each of these lasts until its own step works again. */
static const char *session_problem;
static const char *store_problem;
static const char *frame_problem;
static const char *size_problem;

static void report(const char **slot, const char *problem)
{
	if (problem != NULL && problem != *slot) {
		LOG_ERR("%s", problem);
	}
	*slot = problem;
}

static void tell(const struct pqmqtt_client_event *event)
{
	if (client.on_event != NULL) {
		client.on_event(event, client.user_data);
	}
}

static void share_settings(void)
{
	bool same_connection = pqmqtt_settings_get().keepalive_s == in_force->settings.keepalive_s;

	pqmqtt_settings_share(in_force);
	if (!same_connection) {
		(void)pqmqtt_network_restart();
	}
}

static int on_core_command(void *context, const uint8_t *data, size_t len)
{
	return client.on_command != NULL ? client.on_command(data, len, client.user_data)
					 : -ENOTSUP;
}

static void on_core_event(void *context, const struct pqmqtt_event *event)
{
	struct pqmqtt_client_event ours = {
		.samples = event->samples,
		.boot = event->boot,
		.count = event->count,
	};

	switch (event->type) {
	case PQMQTT_EVENT_SESSION:
		session_problem = NULL;
		session_is_new = true;
		return;
	case PQMQTT_EVENT_DELIVERED:
		size_problem = NULL;
		ours.type = PQMQTT_CLIENT_DELIVERED;
		break;
	case PQMQTT_EVENT_OVERFLOW:
		ours.type = PQMQTT_CLIENT_OVERFLOW;
		break;
	case PQMQTT_EVENT_SETTINGS:
		share_settings();
		ours.type = PQMQTT_CLIENT_SETTINGS;
		break;
	case PQMQTT_EVENT_NETWORK:
		LOG_INF("the network settings have changed");
		pqmqtt_settings_share(in_force);
		(void)pqmqtt_network_restart();
		return;
	case PQMQTT_EVENT_NO_ANSWER:
		report(&session_problem, "the subscriber does not answer: check that `pqmqtt "
					 "subscribe` runs, and that its site has this device");
		return;
	case PQMQTT_EVENT_FLASH_ERROR:
		LOG_WRN("a flash write or erase failed: replace the board if this goes on");
		return;
	case PQMQTT_EVENT_NOISE_FAILED:
		LOG_WRN("the noise source failed its health tests: replace the board if this goes "
			"on");
		return;
	case PQMQTT_EVENT_TOO_LARGE:
		report(&size_problem, pqmqtt_event_text(event->type));
		return;
	case PQMQTT_EVENT_BOOTS_USED_UP:
		report(&session_problem, pqmqtt_event_text(event->type));
		return;
	default:
		LOG_WRN("%s", pqmqtt_event_text(event->type));
		return;
	}
	tell(&ours);
}

static uint64_t uptime_us(void *context)
{
	return pqmqtt_client_uptime_us();
}

static void share_status(void)
{
	const struct pqmqtt_status *status = &shared.status;

	k_mutex_lock(&lock, K_FOREVER);
	pqmqtt_publisher_status(publisher, &shared.status);
	shared.problem = store_problem != NULL     ? store_problem
			 : frame_problem != NULL   ? frame_problem
			 : session_problem != NULL ? session_problem
						   : size_problem;
	if (shared.flushed != flush_seen &&
	    (status->backlog == 0 ||
	     (int32_t)(status->delivered + status->overflowed - flush_goal) >= 0)) {
		shared.flushed = flush_seen;
		k_condvar_broadcast(&changed);
	}
	k_mutex_unlock(&lock);
}

static void take_flush(atomic_val_t request)
{
	struct pqmqtt_status status;

	if (request != flush_seen) {
		pqmqtt_publisher_status(publisher, &status);
		flush_seen = request;
		flush_goal = status.delivered + status.overflowed + status.backlog;
		pqmqtt_publisher_flush(publisher);
	}
}

static void take_link(void)
{
	while (link_seen != atomic_get(&pqmqtt_exchange.link)) {
		bool up = (++link_seen & 1) != 0;
		struct uplink *unsent;

		while (!up && (unsent = k_fifo_get(&pqmqtt_exchange.to_send, K_NO_WAIT)) != NULL) {
			spare[spare_count++] = unsent;
		}
		/* An answer over a link made with the old settings must not prove the new ones. */
		pqmqtt_publisher_link(publisher, up && pqmqtt_network_is_current());
		tell(&(struct pqmqtt_client_event){.type = up ? PQMQTT_CLIENT_CONNECTED
							      : PQMQTT_CLIENT_DISCONNECTED});
	}
}

static void take_returned(void)
{
	struct uplink *uplink;

	while ((uplink = k_fifo_get(&pqmqtt_exchange.returned, K_NO_WAIT)) != NULL) {
		struct pqmqtt_outgoing *frame = &uplink->outgoing;

		spare[spare_count++] = uplink;
		if (uplink->sent_us == PQMQTT_NEVER) {
			continue;
		}
		pqmqtt_publisher_sent(publisher, frame, uplink->sent_us);
		if (frame->samples > 0) {
			tell(&(struct pqmqtt_client_event){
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
	if (session_is_new) {
		/* A new board is ready by now, and whoever hears the event must find it so. */
		session_is_new = false;
		share_status();
		tell(&(struct pqmqtt_client_event){.type = PQMQTT_CLIENT_SESSION});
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
			report(&store_problem,
			       event.error < 0 ? pqmqtt_publisher_strerror(event.error) : NULL);
		}
		if (event.error == 0) {
			pqmqtt_publisher_status(publisher, &status);
			event.type = PQMQTT_CLIENT_STORED;
			event.boot = status.boot;
			event.count = status.count - 1;
		}
		tell(&event);
		pqmqtt_supervision_feed(THREAD_CRYPTO);
	}
}

static void take_loan(void)
{
	if (atomic_clear(&loan.over)) {
		spare[spare_count++] = loan.uplink;
		loan.uplink = NULL;
	}
	if (loan.uplink == NULL && spare_count > 0 && atomic_clear(&loan.asked)) {
		loan.uplink = spare[--spare_count];
		loan.fill(in_force, loan.uplink->data, loan.context);
		k_sem_give(&lent);
	}
}

static bool is_sending(void)
{
	return spare_count + (loan.uplink != NULL) < UPLINKS;
}

static bool build_frame(void)
{
	struct uplink *uplink;
	int ret;

	if (spare_count == 0) {
		return false;
	}
	uplink = spare[spare_count - 1];
	ret = pqmqtt_publisher_next(publisher, uplink->data, &uplink->outgoing);
	if (ret != 0) {
		report(&frame_problem, ret < 0 ? pqmqtt_publisher_strerror(ret) : NULL);
	}
	if (ret <= 0) {
		return false;
	}
	spare_count--;
	k_fifo_put(&pqmqtt_exchange.to_send, uplink);
	pqmqtt_link_wake();
	return true;
}

static k_timeout_t time_to_sleep(void)
{
	uint64_t now = pqmqtt_client_uptime_us();
	uint64_t deadline = spare_count > 0 ? pqmqtt_publisher_deadline(publisher) : PQMQTT_NEVER;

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
		take_loan();
		take_flush(flush);
		/* Idle work may be an erase, which would hold up a frame on its way out. */
		worked = build_frame() || (!is_sending() && pqmqtt_publisher_idle(publisher));
		share_status();
		pqmqtt_supervision_feed(THREAD_CRYPTO);
		if (!worked) {
			(void)k_sem_take(&wake, time_to_sleep());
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
		.scratch = (uint8_t *)uplinks,
		.scratch_size = sizeof(uplinks),
		.uplink_size = sizeof(uplinks[0].data),
#ifdef CONFIG_PQMQTT_COMMANDS
		.management = &pqmqtt_management,
		.management_memory = management,
		.management_size = sizeof(management),
#endif
	};
	int ret = pqmqtt_publisher_init(&publisher, &config);

	if (ret == 0) {
		in_force = pqmqtt_publisher_provision(publisher);
		pqmqtt_settings_share(in_force);
		for (spare_count = 0; spare_count < UPLINKS; spare_count++) {
			spare[spare_count] = &uplinks[spare_count];
		}
		share_status();
	}
	*(int *)result = ret;
	k_sem_give(&initialised);
	if (ret == 0) {
		serve();
	}
}

int pqmqtt_crypto_start(const struct pqmqtt_provision *provision,
			const struct pqmqtt_platform *hardware,
			const struct pqmqtt_client_config *config)
{
	int result = 0;

	k_fifo_init(&pqmqtt_exchange.to_send);
	k_fifo_init(&pqmqtt_exchange.returned);
	client = *config;
	platform = *hardware;
	platform.uptime_us = uptime_us;
	platform.event = on_core_event;
	platform.command = on_core_command;
	k_thread_create(&thread, stack, K_KERNEL_STACK_SIZEOF(stack), run, (void *)provision,
			&result, NULL, K_PRIO_PREEMPT(CONFIG_PQMQTT_CRYPTO_PRIORITY), 0, K_NO_WAIT);
	(void)k_thread_name_set(&thread, "pqmqtt_crypto");
	(void)k_sem_take(&initialised, K_FOREVER);
	return result;
}

void pqmqtt_crypto_wake(void)
{
	k_sem_give(&wake);
}

const char *pqmqtt_crypto_status(struct pqmqtt_status *status)
{
	const char *problem;

	k_mutex_lock(&lock, K_FOREVER);
	*status = shared.status;
	problem = shared.problem;
	k_mutex_unlock(&lock);
	return problem;
}

bool pqmqtt_crypto_is_answered(void)
{
	struct pqmqtt_status status;

	(void)pqmqtt_crypto_status(&status);
	return status.session && atomic_get(&link_answered) == atomic_get(&pqmqtt_exchange.link);
}

const uint8_t *pqmqtt_crypto_borrow(buffer_filler fill, void *context)
{
	k_mutex_lock(&borrower, K_FOREVER);
	loan.fill = fill;
	loan.context = context;
	atomic_set(&loan.asked, true);
	pqmqtt_crypto_wake();
	(void)k_sem_take(&lent, K_FOREVER);
	return loan.uplink->data;
}

void pqmqtt_crypto_give_back(void)
{
	atomic_set(&loan.over, true);
	pqmqtt_crypto_wake();
	k_mutex_unlock(&borrower);
}

int pqmqtt_crypto_submit(const struct sample *sample, k_timeout_t timeout)
{
	struct pqmqtt_status status;

	(void)pqmqtt_crypto_status(&status);
	if (status.boot == 0) {
		return -EAGAIN;
	}
	/* A callback would wait for its own thread to make room. */
	if (k_msgq_put(&pqmqtt_samples, sample, k_current_get() == &thread ? K_NO_WAIT : timeout) <
	    0) {
		return -ENOBUFS;
	}
	pqmqtt_crypto_wake();
	return 0;
}

int pqmqtt_crypto_flush(k_timeout_t timeout)
{
	k_timepoint_t end = sys_timepoint_calc(timeout);
	atomic_val_t request = atomic_inc(&flush_requests) + 1;
	int ret = 0;

	pqmqtt_crypto_wake();
	if (k_current_get() == &thread) {
		return -EDEADLK;
	}
	k_mutex_lock(&lock, K_FOREVER);
	while (ret == 0 && shared.flushed - request < 0) {
		ret = sys_timepoint_expired(end)
			      ? -ETIMEDOUT
			      : k_condvar_wait(&changed, &lock, sys_timepoint_timeout(end));
	}
	k_mutex_unlock(&lock);
	return ret < 0 ? -ETIMEDOUT : 0;
}
