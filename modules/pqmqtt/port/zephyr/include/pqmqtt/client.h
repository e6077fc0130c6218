/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file The publisher, for a Zephyr application (docs/guide/library.md).
 *
 * Any thread may call these functions. An interrupt handler may not.
 */

#ifndef PQMQTT_CLIENT_H_
#define PQMQTT_CLIENT_H_

#include <zephyr/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <pqmqtt/readings.h>

/** Later versions may add types: ignore those that you do not know. */
enum pqmqtt_client_event_type {
	/** The broker accepted the device. */
	PQMQTT_CLIENT_CONNECTED,
	/** The link to the broker is lost. Samples wait in flash. */
	PQMQTT_CLIENT_DISCONNECTED,
	/** The subscriber confirmed a session. */
	PQMQTT_CLIENT_SESSION,
	/** A sample is in flash, and will be delivered or reported as a gap. */
	PQMQTT_CLIENT_STORED,
	/** A submitted sample was not stored, because of `error`. */
	PQMQTT_CLIENT_REFUSED,
	/** A frame of samples left the device. */
	PQMQTT_CLIENT_PUBLISHED,
	/** The subscriber has committed samples. */
	PQMQTT_CLIENT_DELIVERED,
	/** A full outbox dropped its oldest samples. */
	PQMQTT_CLIENT_OVERFLOW,
	/** A command changed the settings or the keys. The status has the interval. */
	PQMQTT_CLIENT_SETTINGS,
};

struct pqmqtt_client_event {
	enum pqmqtt_client_event_type type;
	/** The samples that it concerns, if any: this many, from (boot, count) on. */
	uint32_t samples;
	uint32_t boot;
	uint32_t count;
	/** A negative errno, for PQMQTT_CLIENT_REFUSED. */
	int error;
	/** For PQMQTT_CLIENT_PUBLISHED. */
	struct {
		const char *mode;
		uint8_t qos;
		uint32_t bytes;
		uint32_t sign_us;
		uint32_t seal_us;
		uint32_t send_us;
	} frame;
};

/** Set what you need by name, and leave the rest zero. */
struct pqmqtt_client_config {
	/** Runs in the crypto thread, and holds up publishing: it must not block. */
	void (*on_event)(const struct pqmqtt_client_event *event, void *user_data);
	void *user_data;
	/**
	 * Takes an application command of up to 1,024 bytes, which the site has signed, at most
	 * once. It runs as on_event does, and @p data lasts until it returns. The site is told
	 * `done` for 0, `unknown` for -ENOTSUP, and `refused` for any other negative errno.
	 */
	int (*on_command)(const uint8_t *data, size_t len, void *user_data);
	/**
	 * Is asked before a restart, for an update or for `pqmqtt send --restart`. False puts it
	 * off, and it is asked again in a second. It runs as on_event does.
	 */
	bool (*may_restart)(void *user_data);
};

struct pqmqtt_client_status {
	/** The provisioned name, or "". */
	const char *name;
	/** The cause and the remedy of what now keeps samples from arriving, or NULL. */
	const char *problem;
	/** The time between samples that the site wants. Keeping it is the application's job. */
	uint32_t interval_ms;
	/** Samples can be submitted. A new or erased board is not ready until its first session. */
	bool ready;
	bool connected;
	bool session;
	/** Samples in flash that the subscriber has not confirmed. */
	uint32_t backlog;
	/** These count from the start. */
	uint32_t delivered;
	uint32_t overflowed;
	uint32_t refused;
	uint32_t downlinks_dropped;
	uint32_t reconnects;
};

/**
 * Reads the provisioning image, opens the outbox, and starts the threads. It does not wait for the
 * network. After a failure the library stays idle, and the status says why.
 *
 * @param config Copied. May be NULL.
 *
 * @retval -EALREADY It was called before.
 * @retval -ENOENT The board is not provisioned.
 * @return 0, or another negative errno.
 */
PQC_MUST_CHECK int pqmqtt_client_start(const struct pqmqtt_client_config *config);

/** The clock of samples. On the RP2040 it keeps time through flash erases, unlike the kernel's. */
uint64_t pqmqtt_client_uptime_us(void);

/**
 * Copies one sample into the queue. PQMQTT_CLIENT_STORED or _REFUSED follows, in the same order.
 *
 * @param due_us When it was due to be read, by pqmqtt_client_uptime_us().
 * @param timeout How long to wait for room in the queue. A callback does not wait.
 *
 * @retval -ENODEV The library is not running.
 * @retval -EAGAIN It is not ready.
 * @retval -EMSGSIZE The readings are over CONFIG_PQMQTT_SAMPLE_SIZE.
 * @retval -ENOBUFS The queue stayed full.
 */
PQC_MUST_CHECK int pqmqtt_client_submit(const struct pqmqtt_readings *readings, uint64_t due_us,
					k_timeout_t timeout);

/** Submits a sample of one number, read now. */
PQC_MUST_CHECK int pqmqtt_client_submit_number(enum pqmqtt_kind kind, uint8_t index,
					       int64_t millionths, k_timeout_t timeout);

/** Submits a sample of application bytes, read now. They take three more of the sample's size. */
PQC_MUST_CHECK int pqmqtt_client_submit_opaque(const void *data, size_t len, k_timeout_t timeout);

/**
 * Sends what waits for a batch to fill, and waits until the subscriber has confirmed every sample
 * submitted so far, or a full outbox has dropped it.
 *
 * @retval -ENODEV The library is not running.
 * @retval -EDEADLK A callback called it, and cannot wait. The samples are sent all the same.
 * @retval -ETIMEDOUT Some are still on their way, and will go on.
 */
int pqmqtt_client_flush(k_timeout_t timeout);

/**
 * Within on_command, sets a reply of up to 64 bytes, which `pqmqtt send` shows.
 *
 * @retval -EPERM The caller is not on_command.
 * @retval -EMSGSIZE It is too long.
 */
int pqmqtt_client_reply(const void *data, size_t len);

void pqmqtt_client_get_status(struct pqmqtt_client_status *status);

/**
 * Optional, for one thread of the application. From the first call on, the board resets unless
 * another follows within CONFIG_PQMQTT_WATCHDOG_TIMEOUT_S. If that thread is main()'s, health
 * reports give its use of its stack.
 */
void pqmqtt_client_feed_watchdog(void);

#ifdef __cplusplus
}
#endif

#endif /* PQMQTT_CLIENT_H_ */
