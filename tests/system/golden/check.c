/* SPDX-License-Identifier: Apache-2.0 */

#include "check.h"

#include <stdlib.h>

#include <pqmqtt/readings.h>

#include "handshake.h"
#include "signer.h"

#define VALUE_MAX 5000

#define REQUIRE(what, condition)                                                                   \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			return what;                                                               \
		}                                                                                  \
	} while (0)

#define EXPECT(name, data, len) REQUIRE(name, matches(text, name, data, len))

static uint8_t frame[VALUE_MAX];

static size_t decode(const char *line, uint8_t *out)
{
	const char *hex = strchr(line, '=') + 1;
	size_t len = 0;

	for (hex += *hex == ' '; *hex != '\n'; hex += 2) {
		out[len++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
	}
	return len;
}

static size_t value(const char *text, const char *name, uint8_t *out)
{
	for (; *text != '\0'; text = strchr(text, '\n') + 1) {
		if (strncmp(text, name, strlen(name)) == 0 && text[strlen(name)] == ' ') {
			return decode(text, out);
		}
	}
	return 0;
}

static bool matches(const char *text, const char *name, const uint8_t *data, size_t len)
{
	static uint8_t expected[VALUE_MAX];

	return len > 0 && value(text, name, expected) == len && memcmp(expected, data, len) == 0;
}

const char *golden_check_frames(const char *text)
{
	struct pqmqtt_frame parsed;

	REQUIRE("an empty file", *text != '\0');
	for (; *text != '\0'; text = strchr(text, '\n') + 1) {
		const bool good = pqmqtt_frame_parse(&parsed, frame, decode(text, frame)) == 0;

		REQUIRE(text, good == (strncmp(text, "good_", 5) == 0));
	}
	return NULL;
}

static const char *check_handshake(const char *text, const struct pqmqtt_provision *provision,
				   const struct pqmqtt_crypto *crypto,
				   struct pqmqtt_session *session)
{
	static uint8_t keys[2 * PQC_MLKEM_DK_BYTES(PQC_MLKEM_1024)];
	struct pqmqtt_handshake handshake;
	struct pqmqtt_handshake_random random;
	struct pqmqtt_welcome welcome;
	size_t len;

	value(text, "ephemeral_seed", random.ephemeral_seed);
	value(text, "m_S", random.encaps);
	value(text, "x_D_secret", random.x25519);
	REQUIRE("the start", pqmqtt_handshake_init(&handshake, provision, crypto, keys) == 0 &&
				     pqmqtt_handshake_start(&handshake, &random, frame, &len) == 0);
	EXPECT("message_1", frame, len);

	/* A change in any field fails, and leaves the handshake ready for the true reply. */
	len = value(text, "message_2", frame);
	REQUIRE("the downlink buffer", len <= PQMQTT_DOWNLINK_MIN(provision->mlkem));

	const size_t changes[] = {FRAME_HEADER, 20, len / 2 - 11, len - 40, len - 20, len - 1};

	for (size_t i = 0; i < sizeof(changes) / sizeof(changes[0]); i++) {
		frame[changes[i]] ^= 1;
		REQUIRE("a changed message 2",
			pqmqtt_handshake_finish(&handshake, frame, len, session, &welcome) != 0);
		value(text, "message_2", frame);
	}
	REQUIRE("message_2",
		pqmqtt_handshake_finish(&handshake, frame, len, session, &welcome) == 0);
	put32(put32(put64(frame, welcome.time_us), welcome.highest_boot), welcome.command_counter);
	EXPECT("welcome", frame, 16);
	EXPECT("k_up", session->up_key, sizeof(session->up_key));
	EXPECT("k_down", session->down_key, sizeof(session->down_key));
	EXPECT("session", session->id, sizeof(session->id));
	EXPECT("export", session->exported, sizeof(session->exported));

	value(text, "message_2", frame);
	REQUIRE("a repeated message 2",
		pqmqtt_handshake_finish(&handshake, frame, len, session, &welcome) != 0);
	return NULL;
}

static const char *check_uplink(const char *text, struct pqmqtt_signer *signer,
				const struct pqmqtt_crypto *crypto, struct pqmqtt_session *session)
{
	struct pqmqtt_readings readings = {.data = frame, .size = sizeof(frame)};
	uint8_t *inner = frame + SEALED_HEADER;
	struct pqmqtt_drbg drbg = {{0}};
	uint8_t attempts;

	REQUIRE("readings",
		pqmqtt_readings_add(&readings, PQMQTT_TEMPERATURE, 0, -18250000) == 0 &&
			pqmqtt_readings_add(&readings, PQMQTT_VOLTAGE, 1, 3300000) == 0 &&
			pqmqtt_readings_add_opaque(&readings, "\0\xff", 2) == 0);
	EXPECT("readings", frame, readings.len);

	size_t len = value(text, "plain", inner);

	REQUIRE("signing",
		pqmqtt_signer_sign(signer, &drbg, 1798193465, inner, &len, &attempts) == 0);
	EXPECT("signed", inner, len);
	REQUIRE("sealing", pqmqtt_session_seal(session, crypto, frame, &len) == 0);
	EXPECT("signed_sealed", frame, len);
	len = value(text, "plain", inner);
	REQUIRE("sealing", pqmqtt_session_seal(session, crypto, frame, &len) == 0);
	EXPECT("sealed", frame, len);
	return NULL;
}

const char *golden_check_conversation(const char *text, const struct pqmqtt_crypto *crypto,
				      const struct pqmqtt_signing *signing)
{
	static uint32_t key[PQMQTT_SIGN_ONLINE_BYTES(PQC_MLDSA_87, 1) / sizeof(uint32_t)];
	static uint8_t scratch[PQMQTT_SCRATCH_BYTES(PQC_MLDSA_87)];
	static uint8_t image[VALUE_MAX];
	struct pqmqtt_provision provision;
	struct pqmqtt_signer signer = {
		.way = signing, .provision = &provision, .memory = key, .size = sizeof(key)};
	struct pqmqtt_session session;
	struct pqmqtt_frame inner;

	REQUIRE("image",
		pqmqtt_provision_parse(&provision, image, value(text, "image", image)) == 0);
	REQUIRE("the signing key", pqmqtt_signer_init(&signer, scratch) == 0);

	const char *failure = check_handshake(text, &provision, crypto, &session);

	failure = failure != NULL ? failure : check_uplink(text, &signer, crypto, &session);
	REQUIRE(failure, failure == NULL);
	REQUIRE("sealed_receipt",
		pqmqtt_session_open(&session, crypto, frame, value(text, "sealed_receipt", frame),
				    &inner) == 0);
	EXPECT("receipt", inner.body.data - FRAME_HEADER, FRAME_HEADER + inner.body.len);
	return NULL;
}
