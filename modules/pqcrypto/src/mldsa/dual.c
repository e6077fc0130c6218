/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Signing on two cores. The caller's core makes the even attempts and the helper the odd ones, and
 * the signature is that of the earliest attempt to pass, as it would be on one core.
 *
 * While both run, they share only `passed`. Each word has one writer, is written once, and serves
 * only to spare the other core work, so no lock or barrier is needed: a core that sees it late
 * wastes an attempt.
 */

#include <errno.h>
#include <string.h>

#include "mldsa/attempt.h"

enum lane {
	CALLER,
	HELPER,
	LANES
};

struct pqc_mldsa_race {
	enum pqc_mldsa_set set;
	const uint32_t *cache;
	struct pqc_mldsa_job job;
	uint8_t *sig[LANES];
	/* The number of the attempt that passed, or MLDSA_MAX_ATTEMPTS. */
	volatile unsigned int passed[LANES];
};

static void run_lane(struct pqc_mldsa_race *race, enum lane lane)
{
	const volatile unsigned int *rival = &race->passed[1 - lane];

	for (unsigned int number = lane; number < *rival; number += LANES) {
		if (pqc_mldsa_attempt(race->set, race->sig[lane], race->cache, &race->job, number,
				      rival) == 0) {
			race->passed[lane] = number;
			return;
		}
	}
}

void pqc_mldsa_help(struct pqc_mldsa_race *race)
{
	run_lane(race, HELPER);
}

/* -EAGAIN: the helper failed, so an odd attempt may have been missed. */
static int run_race(struct pqc_mldsa_race *race, const struct pqc_mldsa_helper *helper,
		    size_t sig_bytes, unsigned int *attempts)
{
	if (!helper->start(helper->context, race)) {
		return -EAGAIN;
	}
	run_lane(race, CALLER);
	if (!helper->finish(helper->context)) {
		return -EAGAIN;
	}

	const enum lane first = race->passed[HELPER] < race->passed[CALLER] ? HELPER : CALLER;
	const bool passed = race->passed[first] < MLDSA_MAX_ATTEMPTS;

	if (first == HELPER) {
		memcpy(race->sig[CALLER], race->sig[HELPER], sig_bytes);
	}
	if (attempts != NULL) {
		*attempts = race->passed[first] + passed;
	}
	return passed ? 0 : -EINVAL;
}

int pqc_mldsa_sign_dual(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
			const struct pqc_mldsa_helper *helper, uint8_t *spare,
			const struct pqc_mldsa_message *message,
			const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES], unsigned int *attempts)
{
	struct pqc_mldsa_race race = {
		.set = set,
		.cache = cache,
		.sig = {sig, spare},
		.passed = {MLDSA_MAX_ATTEMPTS, MLDSA_MAX_ATTEMPTS},
	};
	int error = pqc_mldsa_begin(set, &race.job, cache, message, rnd);

	if (attempts != NULL) {
		*attempts = 0;
	}
	if (error == 0) {
		error = run_race(&race, helper, PQC_MLDSA_SIG_BYTES(set), attempts);
		pqc_wipe(spare, PQC_MLDSA_SIG_BYTES(set));
	}
	pqc_wipe(&race.job, sizeof(race.job));
	return error == -EAGAIN ? pqc_mldsa_sign_cached(set, sig, cache, message, rnd, attempts)
				: error;
}
