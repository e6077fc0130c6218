/* SPDX-License-Identifier: Apache-2.0 */

#include "handshake.h"

#include <errno.h>

#include "handshake_kem.h"

#define VERSION       1
#define SITE_HINT     4U
#define REPLY_TO      8U
#define IDENTITY_MAX  (1U + PQMQTT_NAME_MAX + HASH_BYTES)
#define WELCOME_BYTES 16U

/* The key schedule's output, in its order. */
struct schedule {
	uint8_t reply_key[PQMQTT_KEY_BYTES];
	uint8_t session[offsetof(struct pqmqtt_session, next_counter)];
};

_Static_assert(sizeof(struct schedule) == 136, "the schedule has no padding");
_Static_assert(sizeof(struct pqmqtt_agreement) == 4 * SECRET_BYTES, "nor have the secrets");

/* Each key that meets this nonce seals one message only. */
static const uint8_t zero_nonce[PQMQTT_NONCE_BYTES];

static size_t write_identity(const struct pqmqtt_handshake *handshake, uint8_t *out)
{
	const char *name = handshake->provision->name;
	const size_t len = strlen(name);

	put_bytes(put_bytes(put8(out, (uint8_t)len), name, len), handshake->static_hash,
		  HASH_BYTES);
	return 1 + len + HASH_BYTES;
}

static void forget(struct pqmqtt_handshake *handshake)
{
	handshake->pending = false;
	pqmqtt_kem_forget(handshake);
	pqc_wipe(handshake->site_secret, sizeof(handshake->site_secret));
}

int pqmqtt_handshake_init(struct pqmqtt_handshake *handshake,
			  const struct pqmqtt_provision *provision,
			  const struct pqmqtt_crypto *crypto, uint8_t *memory)
{
	handshake->provision = provision;
	handshake->crypto = crypto;

	const int ret = pqmqtt_kem_load(handshake, memory);

	if (ret == 0) {
		forget(handshake);
	}
	return ret;
}

int pqmqtt_handshake_start(struct pqmqtt_handshake *handshake,
			   const struct pqmqtt_handshake_random *random, uint8_t *frame,
			   size_t *len)
{
	static const char label[] = "pqmqtt/1/handshake";
	const struct pqmqtt_provision *provision = handshake->provision;
	const struct pqmqtt_crypto *crypto = handshake->crypto;
	const enum pqc_mlkem_set set = provision->mlkem;
	const uint8_t choices[] = {VERSION, set, provision->mldsa, provision->hybrid};
	uint8_t *at = put_bytes(put_bytes(frame + FRAME_HEADER, choices, sizeof(choices)),
				handshake->site_hash, SITE_HINT);
	struct pqmqtt_span parts[] = {{(const uint8_t *)label, sizeof(label) - 1},
				      {handshake->site_hash, HASH_BYTES},
				      {frame, (size_t)(at - frame)}};
	const size_t identity_len = 1 + strlen(provision->name) + HASH_BYTES;
	uint8_t key[PQMQTT_KEY_BYTES];

	*len = parts[2].len + PQC_MLKEM_EK_BYTES(set) + pqmqtt_point_bytes(handshake) +
	       PQC_MLKEM_CT_BYTES(set) + identity_len + PQMQTT_TAG_BYTES;
	put_header(frame, FRAME_MESSAGE_1, *len - FRAME_HEADER);

	int ret = pqmqtt_kem_offer(handshake, parts, &at, random, *len);

	if (ret == 0) {
		ret = crypto->hkdf(key, sizeof(key), handshake->transcript, handshake->site_secret,
				   SECRET_BYTES, "pqmqtt/1/identity");
	}
	if (ret == 0) {
		ret = crypto->seal(key, zero_nonce, NULL, 0, at, write_identity(handshake, at));
	}
	pqc_wipe(key, sizeof(key));
	if (ret != 0) {
		forget(handshake);
		return ret;
	}
	pqmqtt_kem_end_offer(handshake, (struct pqmqtt_span){at, identity_len + PQMQTT_TAG_BYTES},
			     len);
	handshake->pending = true;
	return 0;
}

/* Derives the keys, and opens the tail. Not inlined, so that it and ML-KEM share the stack. */
static __attribute__((noinline)) int open_welcome(const struct pqmqtt_handshake *handshake,
						  const struct pqmqtt_agreement *secrets,
						  const uint8_t hash[HASH_BYTES], uint8_t *text,
						  struct pqmqtt_session *session)
{
	struct schedule keys;
	int ret = handshake->crypto->hkdf(
		(uint8_t *)&keys, sizeof(keys), hash, (const uint8_t *)secrets,
		3 * SECRET_BYTES + pqmqtt_point_bytes(handshake), "pqmqtt/1/session");

	if (ret == 0) {
		ret = handshake->crypto->open(keys.reply_key, zero_nonce, NULL, 0, text,
					      WELCOME_BYTES);
	}
	if (ret == 0) {
		*session = (struct pqmqtt_session){0};
		memcpy(session, keys.session, sizeof(keys.session));
	}
	pqc_wipe(&keys, sizeof(keys));
	return ret;
}

static bool is_awaited(const struct pqmqtt_handshake *handshake, uint8_t *reply_to)
{
	return handshake->pending && pqmqtt_kem_receive(handshake, reply_to, REPLY_TO) == 0 &&
	       memcmp(reply_to, handshake->transcript, REPLY_TO) == 0;
}

int pqmqtt_handshake_finish(struct pqmqtt_handshake *handshake, uint8_t *frame, size_t len,
			    struct pqmqtt_session *session, struct pqmqtt_welcome *welcome)
{
	const size_t both_len = 2 * PQC_MLKEM_CT_BYTES(handshake->provision->mlkem);
	const size_t head_len = FRAME_HEADER + REPLY_TO + pqmqtt_point_bytes(handshake) + both_len;

	if (len != head_len + WELCOME_BYTES + PQMQTT_TAG_BYTES) {
		return -EBADMSG;
	}
	if (!is_awaited(handshake, frame + FRAME_HEADER)) {
		return -ENOTCONN;
	}

	struct pqmqtt_agreement secrets;
	/* First the identity, and then the transcript's hash. */
	uint8_t bytes[IDENTITY_MAX];
	struct pqmqtt_span parts[] = {{handshake->transcript, HASH_BYTES},
				      {bytes, write_identity(handshake, bytes)},
				      {frame, FRAME_HEADER + REPLY_TO}};
	uint8_t *text = frame + FRAME_HEADER + REPLY_TO;

	memcpy(secrets.site, handshake->site_secret, SECRET_BYTES);

	int ret = pqmqtt_kem_accept(handshake, parts, &text, &secrets, bytes);

	if (ret == 0) {
		ret = pqmqtt_kem_receive(handshake, text, WELCOME_BYTES + PQMQTT_TAG_BYTES);
	}
	if (ret == 0) {
		ret = open_welcome(handshake, &secrets, bytes, text, session);
	}
	pqc_wipe(&secrets, sizeof(secrets));
	if (ret == 0) {
		welcome->time_us = get64(text);
		welcome->highest_boot = get32(text + 8);
		welcome->command_counter = get32(text + 12);
		forget(handshake);
	}
	return ret;
}
