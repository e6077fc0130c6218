/* SPDX-License-Identifier: Apache-2.0 */

/* K-PKE in k + 1 polynomials of RAM: one vector in the NTT domain, and one row's sum. */

#include "mlkem/pke.h"
#include "mlkem/steps.h"

/* Adds ByteDecode12(packed) times f / R. */
static void add_packed_product(struct scratch *scratch, struct poly *sum, const uint8_t *packed,
			       const struct poly *f)
{
	for (size_t first = 0; first < MLKEM_N; first += PART, packed += PART_BYTES) {
		add_packed_part(scratch, sum, packed, f, first);
	}
}

void pqc_mlkem_pke_keygen(unsigned int k, uint8_t *ek, uint8_t *dk,
			  const uint8_t sigma[MLKEM_SYM_BYTES])
{
	struct scratch scratch;
	struct poly s[MLKEM_MAX_K];
	struct poly t;

	for (unsigned int i = 0; i < k; i++) {
		sample_ntt_noise(&scratch, &s[i], sigma, i, MLKEM_ETA1(k));
		pqc_mlkem_encode(&dk[MLKEM_POLY_BYTES * i], s[i].c);
		pqc_mlkem_scale(s[i].c, MLKEM_FACTOR(MLKEM_R));
	}
	for (unsigned int i = 0; i < k; i++) {
		/* t stays below 15q + 4q < 2^16. */
		sample_ntt_noise(&scratch, &t, sigma, k + i, MLKEM_ETA1(k));
		for (unsigned int j = 0; j < k; j++) {
			add_matrix_product(&scratch, &t, &ek[MLKEM_EK_RHO(k)], i, j, &s[j]);
		}
		pqc_mlkem_encode(&ek[MLKEM_POLY_BYTES * i], t.c);
	}
}

bool pqc_mlkem_pke_encrypt(unsigned int k, uint8_t *ct, const uint8_t *expected, const uint8_t *ek,
			   const uint8_t *matrix, const uint8_t m[MLKEM_SYM_BYTES],
			   const uint8_t r[MLKEM_SYM_BYTES])
{
	struct scratch scratch;
	struct poly y[MLKEM_MAX_K];
	struct poly sum;
	bool equal = true;

	for (unsigned int i = 0; i < k; i++) {
		sample_ntt_noise(&scratch, &y[i], r, i, MLKEM_ETA1(k));
	}
	/* Rows 0 to k - 1 are u, and row k is v. */
	for (unsigned int i = 0; i <= k; i++) {
		const unsigned int d = i < k ? MLKEM_DU(k) : MLKEM_DV(k);
		const size_t at = 32 * MLKEM_DU(k) * i;

		clear(&sum);
		for (unsigned int j = 0; j < k; j++) {
			if (i < k && matrix == NULL) {
				add_matrix_product(&scratch, &sum, &ek[MLKEM_EK_RHO(k)], j, i,
						   &y[j]);
			} else {
				const uint8_t *row = i < k ? &matrix[MLKEM_POLY_BYTES * k * i] : ek;

				add_packed_product(&scratch, &sum, &row[MLKEM_POLY_BYTES * j],
						   &y[j]);
			}
		}
		finish_row(&scratch, &sum, k, i, m, r);
		if (ct != NULL) {
			pqc_mlkem_compress(&ct[at], sum.c, d);
		} else {
			pqc_mlkem_compress((uint8_t *)sum.c, sum.c, d);
			equal &= pqc_equal(sum.c, &expected[at], 32 * d);
		}
	}
	return equal;
}

void pqc_mlkem_pke_expand(unsigned int k, uint8_t *matrix, const uint8_t *ek)
{
	struct scratch scratch;
	/* The transform of the constant R, by which a product leaves an entry as it is. */
	struct poly unit;
	struct poly entry;

	for (size_t i = 0; i < MLKEM_N; i++) {
		unit.c[i] = i % 2 == 0 ? MLKEM_R : 0;
	}
	for (unsigned int i = 0; i < k; i++) {
		for (unsigned int j = 0; j < k; j++, matrix += MLKEM_POLY_BYTES) {
			clear(&entry);
			add_matrix_product(&scratch, &entry, &ek[MLKEM_EK_RHO(k)], j, i, &unit);
			pqc_mlkem_encode(matrix, entry.c);
		}
	}
}

void pqc_mlkem_pke_decrypt(unsigned int k, uint8_t m[MLKEM_SYM_BYTES], const uint8_t *dk,
			   const uint8_t *ct)
{
	struct scratch scratch;
	struct poly u;
	struct poly w;

	clear(&w);
	for (unsigned int i = 0; i < k; i++, ct += 32 * MLKEM_DU(k)) {
		clear(&u);
		pqc_mlkem_add_decompressed(u.c, ct, MLKEM_DU(k));
		pqc_mlkem_ntt(u.c);
		add_packed_product(&scratch, &w, &dk[MLKEM_POLY_BYTES * i], &u);
	}
	recover_message(k, m, &w, ct);
}
