/* SPDX-License-Identifier: Apache-2.0 */

/* The sponge construction (FIPS 202, Algorithm 8). */

#include <string.h>

#include "sha3/keccak.h"
#include "sha3/sponge.h"

#define INLINE static inline __attribute__((always_inline))

#define LANE_BYTES 8U

/* Unaligned bytes pass through a buffer of this many lanes. */
#define BUFFER_LANES 17U

/* The domain bits, and the first bit of the padding (FIPS 202, Table 6). */
#define SUFFIX_SHA3  0x06
#define SUFFIX_SHAKE 0x1f

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Whether `len` bytes at `offset` move as whole lanes. */
#define AS_LANES(offset, len)                                                                      \
	(!PQC_KECCAK_IS_BYTES && (len) >= LANE_BYTES && (offset) % LANE_BYTES == 0)

/*
 * The next four functions move some of @p len bytes, at least one, and return how many. They are
 * not inlined, so that what they leave on the stack lies where the wipes reach.
 */

static PQC_NOINLINE size_t add_part_of_lane(uint32_t *state, size_t offset, const uint8_t *in,
					    size_t len)
{
	if (PQC_KECCAK_IS_BYTES) {
		for (size_t i = 0; i < len; i++) {
			((uint8_t *)state)[offset + i] ^= in[i];
		}
		return len;
	}

	uint32_t lane[2] = {0, 0};

	len = smaller(len, LANE_BYTES - offset % LANE_BYTES);
	for (size_t i = 0, at = offset % LANE_BYTES; i < len; i++, at++) {
		lane[at / 4] |= (uint32_t)in[i] << 8 * (at % 4);
	}
	pqc_keccak_add(state, offset / LANE_BYTES, lane, 1);
	return len;
}

static PQC_NOINLINE size_t read_part_of_lane(const uint32_t *state, size_t offset, uint8_t *out,
					     size_t len)
{
	if (PQC_KECCAK_IS_BYTES) {
		memcpy(out, (const uint8_t *)state + offset, len);
		return len;
	}

	uint32_t lane[2];

	len = smaller(len, LANE_BYTES - offset % LANE_BYTES);
	pqc_keccak_read(state, offset / LANE_BYTES, lane, 1);
	for (size_t i = 0, at = offset % LANE_BYTES; i < len; i++, at++) {
		out[i] = (uint8_t)(lane[at / 4] >> 8 * (at % 4));
	}
	return len;
}

static PQC_NOINLINE size_t add_lanes(uint32_t *state, size_t offset, const uint8_t *in, size_t len)
{
	uint32_t buffer[2 * BUFFER_LANES];
	const pqc_word *words = buffer;
	size_t lanes = len / LANE_BYTES;

	if (pqc_is_words(in)) {
		words = (const void *)in;
	} else {
		lanes = smaller(lanes, BUFFER_LANES);
		for (uint32_t *word = buffer; word != &buffer[2 * lanes]; word++, in += 4) {
			*word = in[0] | (uint32_t)in[1] << 8 | (uint32_t)in[2] << 16 |
				(uint32_t)in[3] << 24;
		}
	}
	pqc_keccak_add(state, offset / LANE_BYTES, words, lanes);
	return LANE_BYTES * lanes;
}

static PQC_NOINLINE size_t read_lanes(const uint32_t *state, size_t offset, uint8_t *out,
				      size_t len)
{
	uint32_t buffer[2 * BUFFER_LANES];
	size_t lanes = len / LANE_BYTES;

	if (pqc_is_words(out)) {
		pqc_keccak_read(state, offset / LANE_BYTES, (void *)out, lanes);
		return LANE_BYTES * lanes;
	}
	lanes = smaller(lanes, BUFFER_LANES);
	pqc_keccak_read(state, offset / LANE_BYTES, buffer, lanes);
	for (size_t i = 0; i < 2 * lanes; i++) {
		const uint32_t word = buffer[i];

		*out++ = (uint8_t)word;
		*out++ = (uint8_t)(word >> 8);
		*out++ = (uint8_t)(word >> 16);
		*out++ = (uint8_t)(word >> 24);
	}
	return LANE_BYTES * lanes;
}

/* Ends the input with `tail`: up to four bytes within one word, of which the last is the suffix. */
static void finish(struct pqc_shake *sponge, uint32_t tail)
{
	static const uint32_t last_bit[2] = {0, UINT32_C(1) << 31};
	const size_t offset = sponge->offset;
	uint32_t lane[2] = {0, 0};

	if (PQC_KECCAK_IS_BYTES) {
		add_part_of_lane(sponge->state, offset, (const uint8_t *)&tail, sizeof(tail));
		((uint8_t *)sponge->state)[sponge->rate - 1] ^= 0x80;
	} else {
		lane[offset / 4 % 2] = tail << 8 * (offset % 4);
		pqc_keccak_add(sponge->state, offset / LANE_BYTES, lane, 1);
		pqc_keccak_add(sponge->state, sponge->rate / LANE_BYTES - 1, last_bit, 1);
	}
	sponge->offset = sponge->rate;
	sponge->squeezing = true;
}

/* Returns how many bytes of output the state holds, which is at least one. */
static inline size_t refill(struct pqc_shake *sponge)
{
	if (!sponge->squeezing) {
		finish(sponge, SUFFIX_SHAKE);
	}
	if (sponge->offset == sponge->rate) {
		pqc_keccak_permute(sponge->state);
		sponge->offset = 0;
	}
	return sponge->rate - sponge->offset;
}

void pqc_sponge_init(struct pqc_shake *sponge, uint8_t rate)
{
	pqc_keccak_clear(sponge->state);
	sponge->rate = rate;
	sponge->offset = 0;
	sponge->squeezing = false;
}

void pqc_shake128_init(struct pqc_shake *shake)
{
	pqc_sponge_init(shake, PQC_SHAKE128_RATE);
}

void pqc_shake256_init(struct pqc_shake *shake)
{
	pqc_sponge_init(shake, PQC_SHAKE256_RATE);
}

void pqc_shake_seed(struct pqc_shake *shake, uint8_t rate, const uint8_t *seed, size_t seed_len,
		    uint16_t nonce, size_t nonce_len)
{
	pqc_sponge_init(shake, rate);
	for (size_t at = 0; at < seed_len;) {
		at += add_lanes(shake->state, at, &seed[at], seed_len - at);
	}
	shake->offset = (uint8_t)seed_len;
	finish(shake, nonce | (uint32_t)SUFFIX_SHAKE << 8 * nonce_len);
}

/* These two are inlined, so that the wipes need not allow for another frame. */

INLINE void absorb(struct pqc_shake *shake, const uint8_t *in, size_t len)
{
	while (len > 0) {
		const size_t offset = shake->offset;
		size_t step = smaller(len, shake->rate - offset);

		if (AS_LANES(offset, step)) {
			step = add_lanes(shake->state, offset, in, step);
		} else {
			step = add_part_of_lane(shake->state, offset, in, step);
		}
		in += step;
		len -= step;
		shake->offset = (uint8_t)(offset + step);
		if (shake->offset == shake->rate) {
			pqc_keccak_permute(shake->state);
			shake->offset = 0;
		}
	}
}

INLINE void squeeze(struct pqc_shake *shake, uint8_t *out, size_t len)
{
	while (len > 0) {
		size_t step = smaller(len, refill(shake));
		const size_t offset = shake->offset;

		if (AS_LANES(offset, step)) {
			step = read_lanes(shake->state, offset, out, step);
		} else {
			step = read_part_of_lane(shake->state, offset, out, step);
		}
		out += step;
		len -= step;
		shake->offset = (uint8_t)(offset + step);
	}
}

void pqc_sponge_absorb(struct pqc_shake *sponge, const uint8_t *in, size_t len)
{
	absorb(sponge, in, len);
}

void pqc_sponge_squeeze(struct pqc_shake *sponge, uint8_t *out, size_t len)
{
	squeeze(sponge, out, len);
}

void pqc_shake_absorb(struct pqc_shake *shake, const uint8_t *in, size_t len)
{
	absorb(shake, in, len);
	pqc_wipe_stack(PQC_KECCAK_STACK_BYTES);
}

void pqc_shake_squeeze(struct pqc_shake *shake, uint8_t *out, size_t len)
{
	squeeze(shake, out, len);
	pqc_wipe_stack(PQC_KECCAK_STACK_BYTES);
}

void pqc_shake_squeeze_words(struct pqc_shake *shake, uint32_t *words, size_t count)
{
	while (count > 0) {
		const size_t step = smaller(count, refill(shake) / 4);
		const size_t offset = shake->offset;

		shake->offset = (uint8_t)(offset + 4 * step);
		pqc_keccak_read(shake->state, offset / LANE_BYTES, words, step / 2);
		words += step;
		count -= step;
	}
}

void pqc_sha3_finish(struct pqc_shake *sponge)
{
	finish(sponge, SUFFIX_SHA3);
}

static void sha3(uint8_t rate, uint8_t *out, size_t out_len, const uint8_t *in, size_t len)
{
	struct pqc_shake sponge;

	pqc_sponge_init(&sponge, rate);
	pqc_shake_absorb(&sponge, in, len);
	pqc_sha3_finish(&sponge);
	pqc_shake_squeeze(&sponge, out, out_len);
	pqc_wipe(&sponge, sizeof(sponge));
}

void pqc_sha3_256(uint8_t out[32], const uint8_t *in, size_t len)
{
	sha3(PQC_SHA3_256_RATE, out, 32, in, len);
}

void pqc_sha3_512(uint8_t out[64], const uint8_t *in, size_t len)
{
	sha3(PQC_SHA3_512_RATE, out, 64, in, len);
}
