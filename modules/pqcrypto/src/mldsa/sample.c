/* SPDX-License-Identifier: Apache-2.0 */

#include <string.h>

#include "declassify.h"
#include "mldsa/pack.h"
#include "mldsa/sample.h"

void pqc_mldsa_hash_message(uint8_t mu[MLDSA_HASH_BYTES], struct pqc_shake *shake,
			    const uint8_t tr[MLDSA_HASH_BYTES],
			    const struct pqc_mldsa_message *message)
{
	const uint8_t prefix[2] = {0, (uint8_t)message->context_len};

	pqc_shake256_init(shake);
	pqc_sponge_absorb(shake, tr, MLDSA_HASH_BYTES);
	pqc_sponge_absorb(shake, prefix, sizeof(prefix));
	pqc_sponge_absorb(shake, message->context, message->context_len);
	pqc_sponge_absorb(shake, message->data, message->len);
	pqc_sponge_squeeze(shake, mu, MLDSA_HASH_BYTES);
}

void pqc_mldsa_hash_key(uint8_t tr[MLDSA_HASH_BYTES], struct pqc_shake *shake, const uint8_t *pk,
			const struct mldsa_params *p)
{
	pqc_shake256_init(shake);
	pqc_sponge_absorb(shake, pk, mldsa_pk_t1(p->k));
	pqc_sponge_squeeze(shake, tr, MLDSA_HASH_BYTES);
}

static void start_entry(struct mldsa_sampler *sampler, const uint8_t rho[MLDSA_RHO_BYTES],
			size_t row, size_t column)
{
	pqc_shake_seed(&sampler->shake, PQC_SHAKE128_RATE, rho, MLDSA_RHO_BYTES,
		       (uint16_t)(row << 8 | column), 2);
}

/* Puts up to @p wanted more coefficients of an entry in sampler->accepted, and counts them. */
static size_t next_uniform(struct mldsa_sampler *sampler, size_t wanted)
{
	/* Eight candidates are three whole lanes. */
	const size_t groups = mldsa_min((wanted + 7) / 8 * 2, PQC_SHAKE128_WORDS / 3);

	pqc_shake_squeeze_words(&sampler->shake, sampler->words, 3 * groups);
	return mldsa_min(pqc_mldsa_accept_uniform(sampler->accepted, sampler->words, groups),
			 wanted);
}

void pqc_mldsa_sample_entry(int32_t a[MLDSA_N], struct mldsa_sampler *sampler,
			    const uint8_t rho[MLDSA_RHO_BYTES], size_t row, size_t column)
{
	start_entry(sampler, rho, row, column);
	for (size_t done = 0, count; done < MLDSA_N; done += count) {
		count = next_uniform(sampler, MLDSA_N - done);
		memcpy(a + done, sampler->accepted, count * sizeof(*a));
	}
}

void pqc_mldsa_multiply_entry(int32_t sum[MLDSA_N], const int32_t v[MLDSA_N],
			      struct mldsa_sampler *sampler, const uint8_t rho[MLDSA_RHO_BYTES],
			      size_t row, size_t column)
{
	start_entry(sampler, rho, row, column);
	for (size_t done = 0, count; done < MLDSA_N; done += count) {
		count = next_uniform(sampler, MLDSA_N - done);
		pqc_mldsa_multiply_add(sum + done, sampler->accepted, v + done, count);
	}
}

/* Algorithm 15 on the eight half-bytes of a word. Returns the new end of the coefficients. */
MLDSA_TEMPLATE int32_t *accept_small(int32_t *s, uint32_t word, uint32_t eta)
{
	PQC_UNROLL(8)
	for (unsigned int shift = 0; shift < 32; shift += 4) {
		const uint32_t half = word >> shift & 15;
		uint32_t accepted = (half - (eta == 2 ? 15 : 9)) >> 31;

		/* For these values, half * 13 / 64 is half / 5. */
		*s = (int32_t)(eta - half + (eta == 2 ? 5 * (half * 13 >> 6) : 0));
		/* Which half-bytes were thrown away says nothing of those that were kept. */
		PQC_DECLASSIFY_VALUE(mldsa_secret_sampling, accepted);
		s += accepted;
	}
	return s;
}

void pqc_mldsa_sample_secret(int32_t s[MLDSA_N + 8], struct mldsa_sampler *sampler,
			     const uint8_t seed[MLDSA_HASH_BYTES], size_t index,
			     const struct mldsa_params *p)
{
	const int32_t *end = s + MLDSA_N;
	const bool wide = mldsa_is_65(p);

	pqc_shake_seed(&sampler->shake, PQC_SHAKE256_RATE, seed, MLDSA_HASH_BYTES, (uint16_t)index,
		       2);
	while (s < end) {
		const uint32_t *word = sampler->words;

		pqc_shake_squeeze_words(&sampler->shake, sampler->words, PQC_SHAKE256_WORDS);
		for (; word < sampler->words + PQC_SHAKE256_WORDS && s < end; word++) {
			s = wide ? accept_small(s, *word, 4) : accept_small(s, *word, 2);
		}
	}
}

void pqc_mldsa_sample_mask(uint8_t *y, struct pqc_shake *shake,
			   const uint8_t seed[MLDSA_HASH_BYTES], size_t index,
			   const struct mldsa_params *p)
{
	pqc_shake_seed(shake, PQC_SHAKE256_RATE, seed, MLDSA_HASH_BYTES, (uint16_t)index, 2);
	pqc_sponge_squeeze(shake, y, MLDSA_POLY_BYTES(p->z_bits));
}

/*
 * Shuffles the terms, not the coefficients: owners[j] is 1 + the place in c->terms of the term x^j.
 * Negative terms take places from the front, and positive ones from the back.
 */
void pqc_mldsa_sample_challenge(struct mldsa_challenge *c, struct mldsa_sampler *sampler,
				const uint8_t *hash, const struct mldsa_params *p)
{
	uint8_t signs[8];
	size_t used = sizeof(signs);
	size_t front = 0;
	size_t back = p->tau;

	pqc_shake256_init(&sampler->shake);
	pqc_sponge_absorb(&sampler->shake, hash, p->challenge_bytes);
	pqc_sponge_squeeze(&sampler->shake, sampler->stream, sizeof(sampler->stream));
	pqc_mldsa_copy(signs, sampler->stream, sizeof(signs));
	pqc_wipe(sampler->owners, sizeof(sampler->owners));

	for (size_t n = 0, i = MLDSA_N - p->tau; i < MLDSA_N; n++, i++) {
		const size_t place = (signs[n / 8] >> n % 8 & 1) != 0 ? front++ : back--;
		size_t j;

		do {
			if (used == sizeof(sampler->stream)) {
				pqc_sponge_squeeze(&sampler->shake, sampler->stream, used);
				used = 0;
			}
			j = sampler->stream[used++];
		} while (j > i);

		if (sampler->owners[j] != 0) {
			sampler->owners[i] = sampler->owners[j];
			c->terms[sampler->owners[j] - 1] = (uint32_t)(4 * i);
		}
		sampler->owners[j] = (uint8_t)(place + 1);
		c->terms[place] = (uint32_t)(4 * j);
	}
	c->terms[front] = MLDSA_END_OF_TERMS;
	c->terms[p->tau + 1] = MLDSA_END_OF_TERMS;
}
