/* SPDX-License-Identifier: Apache-2.0 */

/** @file The provisioning image: a device's name, keys and settings (docs/reference/protocol.md).
 */

#ifndef PQMQTT_PROVISION_H_
#define PQMQTT_PROVISION_H_

#include <pqcrypto/mldsa.h>
#include <pqcrypto/mlkem.h>
#include <pqmqtt/tiny.h>

#define PQMQTT_PROVISION_MAX 8192
#define PQMQTT_NAME_MAX      32
#define PQMQTT_PREFIX_MAX    64
#define PQMQTT_SEED_BYTES    32

/** Room for any topic and its NUL. */
#define PQMQTT_TOPIC_SIZE (PQMQTT_PREFIX_MAX + 1 + PQMQTT_NAME_MAX + sizeof("/status"))

enum pqmqtt_mode {
	PQMQTT_MODE_SIGNED_SEALED = 0,
	PQMQTT_MODE_SIGNED = 1,
	PQMQTT_MODE_SEALED = 2,
	PQMQTT_MODE_SIGN_LATER = 3,
	PQMQTT_MODE_PLAIN = 4,
	PQMQTT_MODE_COUNT
};

/** How a device samples and sends. */
struct pqmqtt_settings {
	uint32_t interval_ms;
	uint32_t batch_age_ms;
	uint32_t sign_later_age_ms;
	uint32_t timeout_ms;
	uint32_t session_age_s;
	uint16_t batch_count;
	uint16_t batch_max;
	uint16_t sign_later_count;
	uint16_t keepalive_s;
	uint16_t probe_interval_s;
	/** An enum pqmqtt_mode. */
	uint8_t mode;
	uint8_t qos;
	/** 1: a full outbox refuses new readings. 0: it drops the oldest. */
	uint8_t refuse_when_full;
};

#if PQMQTT_TINY
/** Text that stays in the image, with no NUL. */
struct pqmqtt_text {
	const uint8_t *data;
	uint8_t len;
};
#define PQMQTT_NETWORK_TEXT(name, most) struct pqmqtt_text name
#else
#define PQMQTT_NETWORK_TEXT(name, most) char name[(most) + 1]
#endif

#define PQMQTT_SSID_MAX  32
#define PQMQTT_HOST_MAX  128
/** For a user's name, and for either password. */
#define PQMQTT_LOGIN_MAX 64

/** A parsed image. Text ends in a NUL, and is empty if absent. The pointers lead into the image. */
struct pqmqtt_provision {
	char name[PQMQTT_NAME_MAX + 1];
	char prefix[PQMQTT_PREFIX_MAX + 1];
	PQMQTT_NETWORK_TEXT(wifi_ssid, PQMQTT_SSID_MAX);
	PQMQTT_NETWORK_TEXT(wifi_password, PQMQTT_LOGIN_MAX);
	PQMQTT_NETWORK_TEXT(broker_host, PQMQTT_HOST_MAX);
	PQMQTT_NETWORK_TEXT(broker_user, PQMQTT_LOGIN_MAX);
	PQMQTT_NETWORK_TEXT(broker_password, PQMQTT_LOGIN_MAX);
	uint16_t broker_port;

	enum pqc_mldsa_set mldsa;
	enum pqc_mlkem_set mlkem;
	uint16_t key_id;
	/** Bit n allows mode n. */
	uint8_t modes;
	uint8_t hybrid;
	const uint8_t *image;
	const uint8_t *seed;
	/** Both are NULL if the device is to make its own keys. */
	const uint8_t *mldsa_seed;
	const uint8_t *mlkem_seed;
	const uint8_t *site_ek;

	struct pqmqtt_settings settings;
};

/**
 * Checks and parses an image, which must outlive @p provision.
 *
 * @retval -ENOENT It is blank, or not a provisioning image.
 * @retval -ENOTSUP Its version is newer.
 * @retval -EBADMSG It is cut or damaged, or holds a value that is not allowed.
 */
PQC_MUST_CHECK int pqmqtt_provision_parse(struct pqmqtt_provision *provision, const uint8_t *image,
					  size_t len);

/** One line with the cause and the remedy, for an error of pqmqtt_provision_parse(). */
const char *pqmqtt_provision_strerror(int error);

/** Writes `<prefix>/<name>/<leaf>`. @p leaf is "up", "down" or "status". */
void pqmqtt_topic(char topic[PQMQTT_TOPIC_SIZE], const struct pqmqtt_provision *provision,
		  const char *leaf);

/** A mode's name, such as "signed-sealed". */
const char *pqmqtt_mode_name(enum pqmqtt_mode mode);

#endif /* PQMQTT_PROVISION_H_ */
