/* SPDX-License-Identifier: Apache-2.0 */

/** @file The provisioning image: a name, keys and settings (docs/reference/protocol.md). */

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

/** How a device samples and sends. Each member has a row in PQMQTT_SETTINGS. */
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

/**
 * The settings, which an image gives and a command may change, as
 * X(tag, member, least, most, default, label, unit). The shell lists those that have a label.
 * The tag 0x1D is taken, and those from 0x1E to 0xEF are free.
 */
#define PQMQTT_SETTINGS(X)                                                                         \
	X(0x0F, mode, 0, PQMQTT_MODE_COUNT - 1, PQMQTT_MODE_SIGNED_SEALED, "", "")                 \
	X(0x10, qos, 0, 2, 1, "qos", "")                                                           \
	X(0x12, interval_ms, 1, UINT32_MAX, 1000, "interval", " ms")                               \
	X(0x13, batch_count, 1, UINT16_MAX, 1, "batch", "")                                        \
	X(0x14, batch_age_ms, 0, UINT32_MAX, 10000, "batch-age", " ms")                            \
	X(0x15, batch_max, 1, UINT16_MAX, UINT16_MAX, "batch-max", "")                             \
	X(0x16, sign_later_count, 1, UINT16_MAX, 50, "sign-later", "")                             \
	X(0x17, sign_later_age_ms, 0, UINT32_MAX, 60000, "sign-later-age", " ms")                  \
	X(0x18, timeout_ms, 10, 600000, 5000, "timeout", " ms")                                    \
	X(0x19, session_age_s, 1, 86400, 3600, "session-age", " s")                                \
	X(0x1A, keepalive_s, 1, UINT16_MAX, 30, "", "")                                            \
	X(0x1B, refuse_when_full, 0, 1, 0, "", "")                                                 \
	X(0x1C, probe_interval_s, 1, UINT16_MAX, 30, "probe-interval", " s")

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
