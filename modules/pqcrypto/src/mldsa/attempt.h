/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The two halves of a signing attempt (FIPS 204, Algorithm 7, lines 11 to 30). The first needs no
 * message, and every way of signing shares the second.
 */

#ifndef PQCRYPTO_MLDSA_ATTEMPT_H_
#define PQCRYPTO_MLDSA_ATTEMPT_H_

#include "mldsa/key.h"

/* A sound key needs more with a chance under 2^-300: no set rejects over 81% of its attempts. */
#define MLDSA_MAX_ATTEMPTS 1000U

/** The working space of one call, all of it secret. */
struct mldsa_signer {
	const struct mldsa_key *key;
	/* k rows, in the split form of pqc_mldsa_decompose(). */
	int32_t (*w)[MLDSA_N];
	struct pqc_mldsa_job job;
	/* If not NULL, the attempt is given up once this is at most its number. */
	const volatile unsigned int *limit;
	unsigned int number;
	uint8_t challenge_hash[MLDSA_MAX_CHALLENGE_BYTES];
	struct mldsa_challenge c;
	union {
		struct {
			struct mldsa_sampler sampler;
			int32_t v[MLDSA_N];
		};
		struct {
			uint32_t sums[MLDSA_CHUNK];
			int32_t chunk[MLDSA_CHUNK];
			uint32_t table[MLDSA_TABLE_WORDS];
		};
	};
};

/** What to do with a signer. */
typedef int (*mldsa_task)(struct mldsa_signer *signer, void *arguments);

/** Runs @p task with a signer of the key's size, and then wipes the stack. */
PQC_MUST_CHECK int pqc_mldsa_run(const struct mldsa_key *key, mldsa_task task, void *arguments);

/**
 * Draws the @p y of attempt signer->number, packed as z is, and sets signer->w to A * y. Returns
 * false if it gave up. @p y is aligned.
 */
bool pqc_mldsa_commit(struct mldsa_signer *signer, uint8_t *y);

/**
 * Answers the commitment (@p y, signer->w) for signer->job.mu, and spoils both. Returns whether
 * that gave a signature; only then is @p sig written. @p y may lie in @p sig, up to 3 bytes after
 * z.
 */
PQC_MUST_CHECK bool pqc_mldsa_respond(struct mldsa_signer *signer, uint8_t *sig, uint8_t *y);

/** The arguments of a signing call. */
struct mldsa_request {
	uint8_t *sig;
	const struct pqc_mldsa_message *message;
	const uint8_t *rnd;
	unsigned int attempts;
};

/** Sets signer->job.mu. Returns 0, or -EINVAL for a context that is too long. */
PQC_MUST_CHECK int pqc_mldsa_take_message(struct mldsa_signer *signer,
					  const struct pqc_mldsa_message *message);

/** Algorithm 7 from line 7, given signer->job.mu. Returns 0, or -EINVAL for a corrupt key. */
PQC_MUST_CHECK int pqc_mldsa_sign_hash(struct mldsa_signer *signer, struct mldsa_request *request);

#endif /* PQCRYPTO_MLDSA_ATTEMPT_H_ */
