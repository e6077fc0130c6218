/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The handshake's key exchanges on an 8-bit node. Keys and ciphertexts take no room in the frame's
 * buffer: they pass between ML-KEM and the port in pieces, by way of the transcript.
 */

#include "handshake_kem.h"

#include <errno.h>

#include <pqcrypto/mlkem_stream.h>

/* A message on its way. */
struct passage {
	const struct pqmqtt_handshake *handshake;
	struct pqc_shake transcript;
};

static void send_part(const struct pqmqtt_handshake *handshake, const uint8_t *part, size_t len,
		      size_t total)
{
	handshake->platform->send_part(handshake->platform->context, part, len, total);
}

int pqmqtt_kem_receive(const struct pqmqtt_handshake *handshake, uint8_t *part, size_t len)
{
	return handshake->platform->receive_part(handshake->platform->context, part, len);
}

static int pass_up(void *context, const uint8_t *piece, size_t len)
{
	struct passage *passage = context;

	pqc_shake_absorb(&passage->transcript, piece, len);
	send_part(passage->handshake, piece, len, 0);
	return 0;
}

static int pass_down(void *context, size_t offset, uint8_t *piece, size_t len)
{
	struct passage *passage = context;
	const int ret = pqmqtt_kem_receive(passage->handshake, piece, len);

	(void)offset;
	if (ret == 0) {
		pqc_shake_absorb(&passage->transcript, piece, len);
	}
	return ret;
}

static int discard(void *context, const uint8_t *piece, size_t len)
{
	(void)context, (void)piece, (void)len;
	return 0;
}

static int read_site_key(void *context, size_t offset, uint8_t *piece, size_t len)
{
	const struct pqmqtt_handshake *handshake = context;

	handshake->platform->read_image(piece, handshake->provision->site_ek + offset, len);
	return 0;
}

static const uint8_t *read_seed(const struct pqmqtt_handshake *handshake, uint8_t *scratch)
{
	return handshake->platform->read_image(scratch, handshake->provision->mlkem_seed,
					       PQC_MLKEM_SEED_BYTES);
}

int pqmqtt_kem_load(struct pqmqtt_handshake *handshake, uint8_t *memory)
{
	const enum pqc_mlkem_set set = handshake->provision->mlkem;
	const struct pqc_mlkem_sink nowhere = {discard, handshake};
	const struct pqc_mlkem_source site_ek = {read_site_key, handshake};

	if (handshake->provision->hybrid) {
		return -ENOTSUP;
	}

	const int ret = pqc_mlkem_stream_keygen(set, &nowhere, handshake->static_hash,
						read_seed(handshake, memory));

	pqc_wipe(memory, PQC_MLKEM_SEED_BYTES);
	if (ret != 0) {
		return ret;
	}
	return pqc_mlkem_stream_check_ek(set, handshake->site_hash, &site_ek) != 0 ? -EILSEQ : 0;
}

void pqmqtt_kem_forget(struct pqmqtt_handshake *handshake)
{
	pqc_wipe(handshake->ephemeral_seed, PQC_MLKEM_SEED_BYTES);
}

int pqmqtt_kem_offer(struct pqmqtt_handshake *handshake, struct pqmqtt_span parts[3], uint8_t **at,
		     const struct pqmqtt_handshake_random *random, size_t len)
{
	const enum pqc_mlkem_set set = handshake->provision->mlkem;
	struct passage passage;
	const struct pqc_mlkem_sink up = {pass_up, &passage};
	const struct pqc_mlkem_source site_ek = {read_site_key, handshake};

	(void)at;
	passage.handshake = handshake;
	pqmqtt_start_transcript(&passage.transcript, parts);
	send_part(handshake, parts[2].data, parts[2].len, len);
	memcpy(handshake->ephemeral_seed, random->ephemeral_seed, PQC_MLKEM_SEED_BYTES);

	int ret = pqc_mlkem_stream_keygen(set, &up, handshake->ephemeral_hash,
					  random->ephemeral_seed);

	if (ret == 0) {
		ret = pqc_mlkem_stream_encaps(set, &up, handshake->site_secret, &site_ek,
					      handshake->site_hash, random->encaps);
	}
	if (ret == 0) {
		pqc_shake_squeeze(&passage.transcript, handshake->transcript, HASH_BYTES);
	}
	return ret;
}

void pqmqtt_kem_end_offer(const struct pqmqtt_handshake *handshake, struct pqmqtt_span tail,
			  size_t *len)
{
	send_part(handshake, tail.data, tail.len, 0);
	*len = 0;
}

int pqmqtt_kem_accept(const struct pqmqtt_handshake *handshake, struct pqmqtt_span parts[3],
		      uint8_t **at, struct pqmqtt_agreement *secrets, uint8_t hash[HASH_BYTES])
{
	const enum pqc_mlkem_set set = handshake->provision->mlkem;
	struct passage passage;
	const struct pqc_mlkem_source down = {pass_down, &passage};

	passage.handshake = handshake;
	pqmqtt_start_transcript(&passage.transcript, parts);

	int ret = pqc_mlkem_stream_decaps(set, secrets->ephemeral, &down, handshake->ephemeral_seed,
					  handshake->ephemeral_hash);

	if (ret == 0) {
		/* The seed borrows the tail's place. */
		ret = pqc_mlkem_stream_decaps(set, secrets->device, &down,
					      read_seed(handshake, *at), handshake->static_hash);
		pqc_wipe(*at, PQC_MLKEM_SEED_BYTES);
	}
	if (ret == 0) {
		pqc_shake_squeeze(&passage.transcript, hash, HASH_BYTES);
	}
	return ret;
}
