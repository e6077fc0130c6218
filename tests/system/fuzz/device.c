/* SPDX-License-Identifier: Apache-2.0 */

#include "device.h"

#include <pqcrypto/sha3.h>

#include "memo.h"

struct device device;

static const uint8_t seeds[4][64] = {{1}, {2}, {3}, {4}};
static uint8_t uplink[PQMQTT_UPLINK_MIN(PQC_MLDSA_44)];

static uint64_t uptime_us(void *context)
{
	(void)context;
	return device.now;
}

static int noise(void *context, uint8_t *out, size_t len)
{
	(void)context;
	for (size_t i = 0; i < len; i++) {
		device.noise = device.noise * UINT64_C(6364136223846793005) + 1;
		out[i] = (uint8_t)(device.noise >> 56);
	}
	return 0;
}

void device_provision(enum pqc_mlkem_set set, bool hybrid)
{
	static uint8_t site_dk[PQC_MLKEM_DK_BYTES(PQC_MLKEM_1024)];

	memset(&device, 0, sizeof(device));
	CHECK(pqc_mlkem_keygen(set, device.site_ek, site_dk, seeds[0]) == 0);
	device.provision = (struct pqmqtt_provision){
		.name = "a",
		.mldsa = PQC_MLDSA_44,
		.mlkem = set,
		.hybrid = hybrid,
		.seed = seeds[1],
		.mldsa_seed = seeds[2],
		.mlkem_seed = seeds[3],
		.site_ek = device.site_ek,
		.settings = {.mode = PQMQTT_MODE_SEALED,
			     .batch_count = 1,
			     .batch_max = 3,
			     .timeout_ms = 5000,
			     .session_age_s = 3600,
			     .probe_interval_s = 30},
	};
	flash_init(&device.state, 2, 1);
	flash_init(&device.outbox, 4, 1);
	device.platform = (struct pqmqtt_platform){.uptime_us = uptime_us,
						   .noise = noise,
						   .crypto = memo_crypto(),
						   .state = device.state.driver,
						   .outbox = device.outbox.driver};
}

struct pqmqtt_config device_config(void)
{
	static uint8_t scratch[PQMQTT_SCRATCH_BYTES(PQC_MLDSA_44)];

	return (struct pqmqtt_config){.provision = &device.provision,
				      .platform = &device.platform,
				      .signing = &pqmqtt_sign_packed,
				      .memory = device.memory,
				      .memory_size = sizeof(device.memory),
				      .scratch = scratch,
				      .scratch_size = sizeof(scratch),
				      .uplink_size = sizeof(uplink)};
}

void device_start(void)
{
	const struct pqmqtt_config config = device_config();
	struct pqmqtt_publisher *publisher;

	device.now = 0;
	CHECK(pqmqtt_publisher_init(&publisher, &config) == 0);
	pqmqtt_publisher_link(publisher, true);
}

static bool next(void)
{
	struct pqmqtt_outgoing outgoing;
	const int ret = pqmqtt_publisher_next(&device.publisher, uplink, &outgoing);

	CHECK(ret >= 0);
	if (ret > 0) {
		pqmqtt_publisher_sent(&device.publisher, &outgoing, device.now);
	}
	return ret > 0;
}

void device_drain(void)
{
	while (next()) {
	}
}

/* It reads ss_S and th1 from the device: tests/system/golden checks how those come about. */
void device_answer(struct answer *answer)
{
	static const uint8_t scalar[32] = {8, [31] = 0x40};
	const struct pqmqtt_handshake *handshake = &device.publisher.handshake;
	const struct pqmqtt_crypto *crypto = device.platform.crypto;
	const enum pqc_mlkem_set set = device.provision.mlkem;
	const size_t point_len = device.provision.hybrid ? 32 : 0;
	const uint8_t *ephemeral_ek = uplink + 11;
	uint8_t *ephemeral_ct = answer->frame + 11;
	uint8_t *point = ephemeral_ct + PQC_MLKEM_CT_BYTES(set);
	uint8_t secrets[4][32];
	uint8_t transcript[32];
	struct pqc_shake shake;

	CHECK(next() && uplink[0] == FRAME_MESSAGE_1);
	answer->len = 11 + 2 * PQC_MLKEM_CT_BYTES(set) + point_len + 32;
	put_bytes(put_header(answer->frame, FRAME_MESSAGE_2, answer->len - 3),
		  handshake->transcript, 8);
	memcpy(secrets[0], handshake->site_secret, 32);
	CHECK(pqc_mlkem_encaps(set, ephemeral_ct, secrets[1], ephemeral_ek, seeds[0]) == 0);
	/* FIPS 203 puts a copy of the public key in the private one. */
	CHECK(pqc_mlkem_encaps(set, point + point_len, secrets[2], handshake->static_dk + 384 * set,
			       seeds[1]) == 0);
	if (point_len > 0) {
		CHECK(crypto->x25519(point, scalar, NULL) == 0);
		CHECK(crypto->x25519(secrets[3], scalar, ephemeral_ek + PQC_MLKEM_EK_BYTES(set)) ==
		      0);
	}
	pqc_shake256_init(&shake);
	pqc_shake_absorb(&shake, handshake->transcript, 32);
	pqc_shake_absorb(&shake, (const uint8_t[]){1, 'a'}, 2);
	pqc_shake_absorb(&shake, handshake->static_hash, 32);
	pqc_shake_absorb(&shake, answer->frame, answer->len - 32);
	pqc_shake_squeeze(&shake, transcript, sizeof(transcript));
	CHECK(crypto->hkdf((uint8_t *)&answer->keys, sizeof(answer->keys), transcript,
			   (const uint8_t *)secrets, 96 + point_len, "pqmqtt/1/session") == 0);
}

void seal_welcome(const struct answer *answer, uint8_t *frame, const uint8_t *welcome)
{
	static const uint8_t nonce[12];
	uint8_t *text = memcpy(frame + answer->len - 32, welcome, 16);

	CHECK(device.platform.crypto->seal(answer->keys.reply, nonce, NULL, 0, text, 16) == 0);
}

void device_welcome(uint32_t highest_boot)
{
	struct answer answer;
	uint8_t welcome[16];

	put32(put32(put64(welcome, UNIX_NOW_US + device.now), highest_boot), 0);
	device_answer(&answer);
	seal_welcome(&answer, answer.frame, welcome);
	device.now += 1000;
	CHECK(pqmqtt_publisher_receive(&device.publisher, answer.frame, answer.len, device.now) ==
	      0);
	device_drain();
}

struct block device_seal(uint64_t counter, struct pqmqtt_span inner)
{
	const struct pqmqtt_session *session = &device.publisher.session;
	const size_t len = 19 + inner.len + 16;
	const struct block frame = {malloc(len), len};
	uint8_t nonce[12];

	CHECK(frame.data != NULL);

	uint8_t *text = put64(
		put_bytes(put_header(frame.data, FRAME_SEALED, len - 3), session->id, 8), counter);

	put_bytes(text, inner.data, inner.len);
	put64(put32(nonce, 0), counter);
	CHECK(device.platform.crypto->seal(session->down_key, nonce, frame.data, 19, text,
					   inner.len) == 0);
	return frame;
}

bool device_only_dropped(struct pqmqtt_publisher *before)
{
	before->status.downlinks_dropped++;
	return memcmp((const uint8_t *)before, device.memory, sizeof(*before)) == 0;
}
