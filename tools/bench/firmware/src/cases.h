/* SPDX-License-Identifier: Apache-2.0 */

/* The cases of tools/emulators/cycles/workload.py, from the same seeds. */

#ifndef BENCH_CASES_H_
#define BENCH_CASES_H_

#include <stdbool.h>

#include <pqcrypto/mldsa.h>
#include <pqcrypto/mlkem.h>

#include "meter.h"

enum operation {
	KEYGEN,
	ENCAPS,
	DECAPS,
	SIGN,
	VERIFY,
	SIGN_CACHED,
	SIGN_ONLINE,
};

/* One of `kem` and `dsa` is 0. */
struct scheme {
	const char *name;
	enum pqc_mlkem_set kem;
	enum pqc_mldsa_set dsa;
	bool built;
};

/* A member that does not apply is 0. */
struct outcome {
	struct cost cost;
	unsigned int attempts;
	/* Cycles to make the cache, and the last commitment. */
	uint32_t setup;
	uint32_t commit;
};

/* Runs and checks one case. Those of an operation go in order, from 0. Returns a negative errno. */
int case_run(const struct scheme *scheme, enum operation operation, unsigned int index,
	     struct outcome *outcome);

#endif /* BENCH_CASES_H_ */
