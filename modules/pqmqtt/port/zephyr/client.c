/* SPDX-License-Identifier: Apache-2.0 */

/** @file The public functions. */

#include "exchange.h"
#include "settings.h"
#include "status.h"
#include "worker.h"

#include <string.h>

#include <pqmqtt/psa.h>
#include <psa/crypto.h>
#include <zephyr/drivers/hwinfo.h>
#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

/* mbedTLS's own fixed pool holds one key and HKDF's label at a time, or X25519's numbers. */
BUILD_ASSERT(CONFIG_MBEDTLS_HEAP_SIZE >= (IS_ENABLED(CONFIG_PQMQTT_HYBRID) ? 4096 : 512),
	     "set CONFIG_MBEDTLS_HEAP_SIZE to 512 or more, and to 4096 for a hybrid handshake");

static struct pqmqtt_provision provision;
static atomic_t started;
static atomic_t running;
static atomic_ptr_t failure;

static int fail(int error, const char *problem)
{
	LOG_ERR("%s", problem);
	atomic_ptr_set(&failure, (void *)problem);
	return error;
}

static bool health(void *context, enum pqmqtt_health_field field, uint32_t *value)
{
	if (field == PQMQTT_HEALTH_VERSION) {
		return pqmqtt_firmware_version(value);
	}
	if (IS_ENABLED(CONFIG_PQMQTT_SIGN_DUAL) && field == PQMQTT_HEALTH_SECOND_CORE_FAILURES) {
		*value = pqmqtt_second_core_failures();
		return true;
	}
	return field == PQMQTT_HEALTH_RSSI ? pqmqtt_link_rssi((int32_t *)value)
					   : pqmqtt_supervision_health(field, value);
}

int pqmqtt_client_start(const struct pqmqtt_client_config *config)
{
	static const struct pqmqtt_client_config no_config;
	uint8_t id[16];
	struct pqmqtt_platform hardware = {
		.noise = pqmqtt_hardware_noise,
		.health = health,
		.crypto = &pqmqtt_psa_crypto,
		.unique_id = id,
#ifdef PQMQTT_PSA_IN_PARTS
		.seal_in_parts = pqmqtt_psa_seal_in_parts,
#endif
		.helper = IS_ENABLED(CONFIG_PQMQTT_SIGN_DUAL) ? &pqmqtt_second_core : NULL,
	};
	const char *problem;
	const uint8_t *image;
	size_t len;
	ssize_t id_len;
	int ret;

	if (!atomic_cas(&started, false, true)) {
		return -EALREADY;
	}
	ret = pqmqtt_storage_image(&image, &len);
	if (ret == 0) {
		ret = pqmqtt_storage_open(&hardware);
	}
	if (ret < 0) {
		return fail(ret, "the flash cannot be used: check the devicetree's partitions");
	}
	ret = pqmqtt_provision_parse(&provision, image, len);
	if (ret < 0) {
		return fail(ret, pqmqtt_provision_strerror(ret));
	}
	if (psa_crypto_init() != PSA_SUCCESS) {
		return fail(-EIO, "mbedTLS does not start: check its Kconfig options");
	}
	id_len = hwinfo_get_device_id(id, sizeof(id));
	hardware.unique_id_len = MAX(id_len, 0);

	problem = pqmqtt_link_init();
	if (problem != NULL) {
		return fail(-ENODEV, problem);
	}
	ret = pqmqtt_worker_start(&provision, &hardware, config != NULL ? config : &no_config);
	if (ret < 0) {
		return fail(ret, pqmqtt_publisher_strerror(ret));
	}
	pqmqtt_network_start();
	atomic_set(&running, true);
	return 0;
}

static int submit(const struct sample *sample, k_timeout_t timeout)
{
	return atomic_get(&running) ? pqmqtt_worker_submit(sample, timeout) : -ENODEV;
}

int pqmqtt_client_submit(const struct pqmqtt_readings *readings, uint64_t due_us,
			 k_timeout_t timeout)
{
	struct sample sample = {.due_us = due_us, .len = readings->len};

	if (sample.len > sizeof(sample.readings)) {
		return -EMSGSIZE;
	}
	if (sample.len > 0) {
		memcpy(sample.readings, readings->data, sample.len);
	}
	return submit(&sample, timeout);
}

int pqmqtt_client_submit_number(enum pqmqtt_kind kind, uint8_t index, int64_t millionths,
				k_timeout_t timeout)
{
	uint8_t buffer[PQMQTT_NUMBER_BYTES];
	struct pqmqtt_readings readings = {.data = buffer, .size = sizeof(buffer)};
	int ret = pqmqtt_readings_add(&readings, kind, index, millionths);

	return ret < 0 ? ret : pqmqtt_client_submit(&readings, pqmqtt_client_uptime_us(), timeout);
}

int pqmqtt_client_submit_opaque(const void *data, size_t len, k_timeout_t timeout)
{
	struct sample sample = {.due_us = pqmqtt_client_uptime_us()};
	struct pqmqtt_readings readings = {.data = sample.readings,
					   .size = sizeof(sample.readings)};

	if (pqmqtt_readings_add_opaque(&readings, data, len) < 0) {
		return -EMSGSIZE;
	}
	sample.len = readings.len;
	return submit(&sample, timeout);
}

int pqmqtt_client_flush(k_timeout_t timeout)
{
	return atomic_get(&running) ? pqmqtt_worker_flush(timeout) : -ENODEV;
}

void pqmqtt_client_get_status(struct pqmqtt_client_status *status)
{
	struct pqmqtt_status core;
	const char *core_problem;
	const char *link_problem;

	if (!atomic_get(&running)) {
		*status = (struct pqmqtt_client_status){.name = "",
							.problem = atomic_ptr_get(&failure)};
		return;
	}
	core_problem = pqmqtt_status_get(&core);
	link_problem = atomic_ptr_get(&pqmqtt_exchange.problem);
	*status = (struct pqmqtt_client_status){
		.name = pqmqtt_settings_name(),
		.problem = link_problem != NULL ? link_problem : core_problem,
		.interval_ms = pqmqtt_settings_get().interval_ms,
		.ready = core.boot != 0,
		.connected = (atomic_get(&pqmqtt_exchange.link) & 1) != 0,
		.session = core.session,
		.backlog = core.backlog,
		.delivered = core.delivered,
		.overflowed = core.overflowed,
		.refused = core.refused,
		.downlinks_dropped = core.downlinks_dropped,
		.reconnects = core.reconnects,
	};
}

void pqmqtt_client_feed_watchdog(void)
{
	pqmqtt_supervision_feed(THREAD_APPLICATION);
}
