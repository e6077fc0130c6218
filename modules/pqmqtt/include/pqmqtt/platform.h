/* SPDX-License-Identifier: Apache-2.0 */

/** @file What a port gives the portable core: time, noise, flash and classical cryptography. */

#ifndef PQMQTT_PLATFORM_H_
#define PQMQTT_PLATFORM_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <pqmqtt/tiny.h>

#define PQMQTT_KEY_BYTES    32
#define PQMQTT_NONCE_BYTES  12
#define PQMQTT_TAG_BYTES    16
#define PQMQTT_X25519_BYTES 32
#define PQMQTT_REPLY_MAX    64

/** The largest write_size that the core can serve. */
#define PQMQTT_FLASH_WRITE_SIZE_MAX 32

/**
 * A region of NOR flash, which erases to 0xFF. Offsets count from the region's start.
 *
 * Each call returns 0 once its effect would outlast a power cut, or else a negative errno. The core
 * writes a byte once between erases, and reads back every write and erase. After a power cut it
 * may write zeroes over a torn write, or a header's bytes again; the port may refuse either.
 */
struct pqmqtt_flash {
	int (*read)(void *context, pqmqtt_offset offset, void *data, size_t len);
	/** Offset and length are multiples of write_size. The data is in RAM. */
	int (*write)(void *context, pqmqtt_offset offset, const void *data, size_t len);
	/** Erases the sector that starts at offset. */
	int (*erase)(void *context, pqmqtt_offset offset);
	void *context;
	/** At least 256, and a multiple of write_size. */
	pqmqtt_offset sector_size;
	/** At least 2 for the state, and 3 for the outbox. */
	pqmqtt_offset sector_count;
	/** A power of two. */
	uint8_t write_size;
};

typedef void (*pqmqtt_progress)(void *context, const uint8_t *end);

/** Each call returns 0, -EBADMSG for input that is not authentic or valid, or another errno. */
struct pqmqtt_crypto {
	/** ChaCha20-Poly1305 in place. Writes the tag after the @p len bytes. */
	int (*seal)(const uint8_t key[PQMQTT_KEY_BYTES], const uint8_t nonce[PQMQTT_NONCE_BYTES],
		    const uint8_t *aad, size_t aad_len, uint8_t *data, size_t len);
	/** Undoes seal in place. The tag follows the @p len bytes. */
	int (*open)(const uint8_t key[PQMQTT_KEY_BYTES], const uint8_t nonce[PQMQTT_NONCE_BYTES],
		    const uint8_t *aad, size_t aad_len, uint8_t *data, size_t len);
	/** HKDF-SHA-256. */
	int (*hkdf)(uint8_t *out, size_t len, const uint8_t salt[32], const uint8_t *secret,
		    size_t secret_len, const char *info);
	/** X25519 with a clamped scalar; a NULL point is the base point. NULL: no hybrid. */
	int (*x25519)(uint8_t out[PQMQTT_X25519_BYTES], const uint8_t scalar[PQMQTT_X25519_BYTES],
		      const uint8_t *point);
};

/** The fields of the health TLV; docs/reference/protocol.md says what each holds. */
enum pqmqtt_health_field {
	PQMQTT_HEALTH_RESET_CAUSE = 0x01,
	PQMQTT_HEALTH_RSSI = 0x02,
	PQMQTT_HEALTH_BACKLOG = 0x03,
	PQMQTT_HEALTH_RECONNECTS = 0x04,
	PQMQTT_HEALTH_DOWNLINKS_DROPPED = 0x05,
	PQMQTT_HEALTH_FLASH_ERRORS = 0x06,
	PQMQTT_HEALTH_SESSIONS = 0x07,
	PQMQTT_HEALTH_NOISE_FAILURES = 0x08,
	PQMQTT_HEALTH_UPTIME = 0x09,
	PQMQTT_HEALTH_REFUSED = 0x0A,
	PQMQTT_HEALTH_TOO_LARGE = 0x0B,
	PQMQTT_HEALTH_VERSION = 0x0C,
	PQMQTT_HEALTH_SECOND_CORE_FAILURES = 0x0D,
	PQMQTT_HEALTH_STACK_CRYPTO = 0x20,
	PQMQTT_HEALTH_STACK_NETWORK = 0x21,
	PQMQTT_HEALTH_STACK_APPLICATION = 0x22,
	PQMQTT_HEALTH_STACK_MODEM_RX = 0x23,
	PQMQTT_HEALTH_STACK_MODEM_WORK = 0x24,
};

struct pqmqtt_event;
struct pqc_mldsa_helper;

/** The callbacks run in the caller's thread, and must not call the publisher. */
struct pqmqtt_platform {
	/** Microseconds since the start. Never goes back. */
	uint64_t (*uptime_us)(void *context);
	/**
	 * Fills @p out with raw, unconditioned noise, of at least one bit of entropy a byte. The
	 * core runs the health tests. Returns 0 or a negative errno.
	 */
	int (*noise)(void *context, uint8_t *out, size_t len);
	/** Optional. Gives the reset cause, RSSI, version or a stack's use; false if unknown. */
	bool (*health)(void *context, enum pqmqtt_health_field field, uint32_t *value);
	/** Optional. */
	void (*event)(void *context, const struct pqmqtt_event *event);
	/**
	 * Optional. Takes an application command from the site, at most once. Returns 0, -ENOTSUP
	 * if it takes none, or another negative errno to refuse.
	 */
	int (*command)(void *context, const uint8_t *data, size_t len);
#if PQMQTT_TINY
	/**
	 * Publishes the next part of a message 1, at QoS 0. @p total is the whole frame's length
	 * with the first part, and then 0. A port that fails reports the link down afterwards.
	 */
	void (*send_part)(void *context, const uint8_t *part, size_t len, size_t total);
	/** Reads the next bytes of the frame that is being received. 0 or a negative errno. */
	int (*receive_part)(void *context, uint8_t *part, size_t len);
	/** Copies from where a pointer of the provision leads, which need not be RAM. */
	void *(*read_image)(void *out, const void *from, size_t len);
#endif
	void *context;
	const struct pqmqtt_crypto *crypto;
	struct pqmqtt_flash state;
	struct pqmqtt_flash outbox;
	/** Only for pqmqtt/management.h. */
	struct pqmqtt_flash settings;
	/** Optional: bytes that differ from board to board. Read only during init. */
	const uint8_t *unique_id;
	size_t unique_id_len;
#if !PQMQTT_TINY
	/** Optional. Follows each call of `command`, and returns the length of a reply to it. */
	size_t (*reply)(void *context, uint8_t out[PQMQTT_REPLY_MAX]);
	/** Optional. Resets the board, for a command or an update. All is in flash by then. */
	void (*restart)(void *context);
	/** Optional. False puts such a restart off, and it is asked again in a second. */
	bool (*may_restart)(void *context);
	/** Optional. As crypto->seal, and it tells @p sealed where the finished bytes end. */
	int (*seal_in_parts)(const uint8_t key[PQMQTT_KEY_BYTES],
			     const uint8_t nonce[PQMQTT_NONCE_BYTES], const uint8_t *aad,
			     size_t aad_len, uint8_t *data, size_t len, pqmqtt_progress sealed,
			     void *context);
	/**
	 * Optional, with seal_in_parts. Called while pqmqtt_publisher_next() seals samples: the
	 * frame's `len` and `qos` are final, and so is its buffer up to `end`. The port may send
	 * that much now, and the rest once that call has returned. If it fails, the rest is zeroes.
	 */
	pqmqtt_progress sealed;
	/** For pqmqtt_sign_dual. */
	const struct pqc_mldsa_helper *helper;
#endif
};

#endif /* PQMQTT_PLATFORM_H_ */
