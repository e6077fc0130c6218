/* SPDX-License-Identifier: Apache-2.0 */

#include "mldsa/pack.h"
#include "sha3/keccak.h"

/* The fewest coefficients that fill whole bytes. */
MLDSA_TEMPLATE unsigned int group_size(unsigned int bits)
{
	return bits % 4 == 0 ? 2 : bits % 2 == 0 ? 4 : 8;
}

/* Stores top - a, or with a top of 0 the low bits of a. */
MLDSA_TEMPLATE void pack(uint8_t *restrict out, const int32_t *restrict a, size_t count,
			 unsigned int bits, int32_t top)
{
	const int32_t *end = a + count;

	do {
		uint32_t held = 0;

		PQC_UNROLL(8)
		for (unsigned int i = 0; i < group_size(bits); i++) {
			const uint32_t value = top != 0 ? (uint32_t)(top - a[i])
							: (uint32_t)a[i] % (UINT32_C(1) << bits);

			held |= value << i * bits % 8;
			PQC_UNROLL(3)
			for (unsigned int at = i * bits / 8; at < (i + 1) * bits / 8; at++) {
				out[at] = (uint8_t)held;
				held >>= 8;
			}
		}
		a += group_size(bits);
		out += group_size(bits) * bits / 8;
	} while (a != end);
}

MLDSA_TEMPLATE void unpack(int32_t *restrict a, const uint8_t *restrict in, size_t count,
			   unsigned int bits, int32_t top)
{
	const int32_t *end = a + count;

	do {
		uint32_t held = 0;

		PQC_UNROLL(8)
		for (unsigned int i = 0; i < group_size(bits); i++) {
			PQC_UNROLL(3)
			for (unsigned int at = (i * bits + 7) / 8; 8 * at < (i + 1) * bits; at++) {
				held |= (uint32_t)in[at] << (8 * at - i * bits);
			}

			const int32_t value = (int32_t)(held % (UINT32_C(1) << bits));

			a[i] = top != 0 ? top - value : value;
			held >>= bits;
		}
		a += group_size(bits);
		in += group_size(bits) * bits / 8;
	} while (a != end);
}

/* unpack(), at twice the speed, from aligned little-endian words. */
MLDSA_TEMPLATE void unpack_words(int32_t *restrict a, const pqc_word *restrict in, size_t count,
				 unsigned int bits, int32_t top)
{
	const unsigned int group = 4 * group_size(bits);
	const int32_t *end = a + count;

	do {
		PQC_UNROLL(32)
		for (unsigned int i = 0; i < group; i++) {
			const pqc_word *word = in + i * bits / 32;
			const unsigned int past = i * bits % 32 + bits;
			const uint32_t value =
				past <= 32 ? word[0] << (32 - past) >> (32 - bits)
					   : word[0] >> (past - bits) |
						     word[1] << (64 - past) >> (32 - bits);

			a[i] = top - (int32_t)value;
		}
		a += group;
		in += group * bits / 32;
	} while (a != end);
}

/* pack(), likewise. With a top of 0 it takes the low bits. */
MLDSA_TEMPLATE void pack_words(pqc_word *restrict out, const int32_t *restrict a, size_t count,
			       unsigned int bits, int32_t top)
{
	const unsigned int group = 4 * group_size(bits);
	const int32_t *end = a + count;

	do {
		uint32_t held = 0;

		PQC_UNROLL(16)
		for (unsigned int i = 0; i < group; i++) {
			const unsigned int at = i * bits % 32;
			/* Shifts cost less than masks, which would each take a register. */
			const uint32_t raised =
				top != 0 ? 0 : pqc_opaque((uint32_t)a[i] << (32 - bits));
			const uint32_t value =
				top != 0 ? (uint32_t)(top - a[i]) : raised >> (32 - bits);

			held |= top == 0 && at + bits <= 32 ? raised >> (32 - bits - at)
							    : value << at;
			if (at + bits >= 32) {
				out[i * bits / 32] = held;
				held = value >> (32 - at);
			}
		}
		a += group;
		out += group * bits / 32;
	} while (a != end);
}

/* For bytes that are known to be aligned. */
MLDSA_TEMPLATE void pack_aligned(void *out, const int32_t *a, size_t count, unsigned int bits,
				 int32_t top)
{
	if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) {
		pack_words(out, a, count, bits, top);
	} else {
		pack(out, a, count, bits, top);
	}
}

void pqc_mldsa_pack_s(uint8_t *out, const int32_t *a, size_t count, const struct mldsa_params *p)
{
	if (mldsa_is_65(p)) {
		pack(out, a, count, 4, 4);
	} else {
		pack(out, a, count, 3, 2);
	}
}

void pqc_mldsa_unpack_s(int32_t *a, const uint8_t *in, size_t count, const struct mldsa_params *p)
{
	if (mldsa_is_65(p)) {
		unpack(a, in, count, 4, 4);
	} else {
		unpack(a, in, count, 3, 2);
	}
}

void pqc_mldsa_pack_t0(uint8_t *out, const int32_t *a, size_t count)
{
	pack(out, a, count, MLDSA_D, INT32_C(1) << (MLDSA_D - 1));
}

void pqc_mldsa_unpack_t0(int32_t *a, const uint8_t *in, size_t count)
{
	if (pqc_is_words(in)) {
		unpack_words(a, (const void *)in, count, MLDSA_D, INT32_C(1) << (MLDSA_D - 1));
	} else {
		unpack(a, in, count, MLDSA_D, INT32_C(1) << (MLDSA_D - 1));
	}
}

void pqc_mldsa_pack_t1(uint8_t *out, const int32_t *a, size_t count)
{
	pack(out, a, count, 23 - MLDSA_D, 0);
}

void pqc_mldsa_unpack_t1(int32_t *a, const uint8_t *in, size_t count)
{
	unpack(a, in, count, 23 - MLDSA_D, 0);
}

void pqc_mldsa_pack_z(uint8_t *out, const int32_t *a, size_t count, const struct mldsa_params *p)
{
	if (mldsa_is_44(p)) {
		pack_aligned(out, a, count, 18, INT32_C(1) << 17);
	} else {
		pack_aligned(out, a, count, 20, INT32_C(1) << 19);
	}
}

PQC_HOT(unpack_z_words)
static PQC_NOINLINE void unpack_z_words(int32_t *a, const void *in, size_t count,
					const struct mldsa_params *p)
{
	if (mldsa_is_44(p)) {
		unpack_words(a, in, count, 18, INT32_C(1) << 17);
	} else {
		unpack_words(a, in, count, 20, INT32_C(1) << 19);
	}
}

void pqc_mldsa_unpack_z(int32_t *a, const uint8_t *in, size_t count, const struct mldsa_params *p)
{
	if (pqc_is_words(in)) {
		unpack_z_words(a, in, count, p);
	} else if (mldsa_is_44(p)) {
		unpack(a, in, count, 18, INT32_C(1) << 17);
	} else {
		unpack(a, in, count, 20, INT32_C(1) << 19);
	}
}

PQC_HOT(pqc_mldsa_pack_w1)
void pqc_mldsa_pack_w1(uint8_t *out, const int32_t w[MLDSA_N], const struct mldsa_params *p)
{
	if (mldsa_is_44(p)) {
		pack_aligned(out, w, MLDSA_N, 6, 0);
	} else {
		pack_aligned(out, w, MLDSA_N, 4, 0);
	}
}

/* The fourth coefficient lies in the low bytes that the other three leave. */
void pqc_mldsa_store(uint32_t *words, const int32_t *w, size_t count)
{
	for (const int32_t *end = w + count; w != end; w += 4, words += 3) {
		words[0] = (uint32_t)w[0] << 8 | (uint8_t)w[3];
		words[1] = (uint32_t)w[1] << 8 | (uint8_t)(w[3] >> 8);
		words[2] = (uint32_t)w[2] << 8 | (uint8_t)(w[3] >> 16);
	}
}

void pqc_mldsa_load(int32_t *w, const uint32_t *words, size_t count)
{
	for (const int32_t *end = w + count; w != end; w += 4, words += 3) {
		const uint32_t a = words[0];
		const uint32_t b = words[1];
		const uint32_t c = words[2];

		w[0] = (int32_t)a >> 8;
		w[1] = (int32_t)b >> 8;
		w[2] = (int32_t)c >> 8;
		w[3] = (int32_t)(c << 24 | (b << 24) >> 8 | (a << 24) >> 16) >> 8;
	}
}

void pqc_mldsa_copy(uint8_t *to, const uint8_t *from, size_t len)
{
	for (const uint8_t *end = from + len; from != end; from += 8, to += 8) {
		PQC_UNROLL(8)
		for (size_t i = 0; i < 8; i++) {
			to[i] = (uint8_t)pqc_opaque(from[i]);
		}
	}
}
