/* SPDX-License-Identifier: Apache-2.0 */

/* Signing from a packed or a cached key (FIPS 204, Algorithms 2 and 7). */

#include <errno.h>

#include "mldsa/attempt.h"
#include "mldsa/pack.h"
#include "secret.h"

static PQC_NOINLINE int run_with(int32_t (*w)[MLDSA_N], const struct mldsa_key *key,
				 mldsa_task task, void *arguments)
{
	struct mldsa_signer signer;

	signer.key = key;
	signer.w = w;
	signer.limit = NULL;
	signer.number = 0;
	/* Were the task inlined, what it spills would lie in this frame, which is not wiped. */
	__asm__("" : "+r"(task));

	const int error = task(&signer, arguments);

	pqc_wipe(&signer, sizeof(signer));
	pqc_wipe(w, key->p->k * sizeof(w[0]));
	pqc_wipe_stack(MLDSA_FRAME_BYTES + PQC_STACK_SLACK);
	return error;
}

/* A frame for each height of w, so that a small set does not pay for a large one's stack. */
#define DEFINE_RUN(rows)                                                                           \
	static PQC_NOINLINE int run_##rows(const struct mldsa_key *key, mldsa_task task,           \
					   void *arguments)                                        \
	{                                                                                          \
		int32_t w[rows][MLDSA_N];                                                          \
                                                                                                   \
		return run_with(w, key, task, arguments);                                          \
	}

DEFINE_RUN(4)
DEFINE_RUN(6)
DEFINE_RUN(8)

int pqc_mldsa_run(const struct mldsa_key *key, mldsa_task task, void *arguments)
{
	if (PQC_WITH_MLDSA_87 && key->p->k == 8) {
		return run_8(key, task, arguments);
	}
	if (PQC_WITH_MLDSA_65 && key->p->k == 6) {
		return run_6(key, task, arguments);
	}
	return run_4(key, task, arguments);
}

static void derive_seed(struct mldsa_signer *signer, const uint8_t *rnd)
{
	struct pqc_shake *shake = &signer->sampler.shake;

	pqc_shake256_init(shake);
	pqc_sponge_absorb(shake, signer->key->k, MLDSA_K_BYTES);
	pqc_sponge_absorb(shake, rnd, PQC_MLDSA_RANDOM_BYTES);
	pqc_sponge_absorb(shake, signer->job.mu, MLDSA_HASH_BYTES);
	pqc_sponge_squeeze(shake, signer->job.seed, MLDSA_HASH_BYTES);
}

static bool passes(struct mldsa_signer *signer, uint8_t *sig)
{
	/* y waits where z will be, moved up so that SHAKE can write whole words. */
	uint8_t *y = mldsa_align(sig + signer->key->p->challenge_bytes);

	return pqc_mldsa_commit(signer, y) && pqc_mldsa_respond(signer, sig, y);
}

int pqc_mldsa_sign_hash(struct mldsa_signer *signer, struct mldsa_request *request)
{
	derive_seed(signer, request->rnd);
	for (; signer->number < MLDSA_MAX_ATTEMPTS; signer->number++) {
		request->attempts++;
		if (passes(signer, request->sig)) {
			return 0;
		}
	}
	pqc_wipe(request->sig, mldsa_sig_bytes(signer->key->p));
	return -EINVAL;
}

int pqc_mldsa_take_message(struct mldsa_signer *signer, const struct pqc_mldsa_message *message)
{
	if (message->context_len > UINT8_MAX) {
		return -EINVAL;
	}
	pqc_mldsa_hash_message(signer->job.mu, &signer->sampler.shake, mldsa_key_tr(signer->key),
			       message);
	return 0;
}

static int sign(struct mldsa_signer *signer, void *arguments)
{
	struct mldsa_request *request = arguments;
	const int error = pqc_mldsa_take_message(signer, request->message);

	return error != 0 ? error : pqc_mldsa_sign_hash(signer, request);
}

static int run_cached(enum pqc_mldsa_set set, const uint32_t *cache, mldsa_task task,
		      void *arguments)
{
	struct mldsa_key key;
	const int error = MLDSA_SIGNS ? pqc_mldsa_open_cached(&key, set, cache) : -ENOTSUP;

	return error != 0 ? error : pqc_mldsa_run(&key, task, arguments);
}

int pqc_mldsa_sign(enum pqc_mldsa_set set, uint8_t *sig, const uint8_t *sk,
		   const struct pqc_mldsa_message *message,
		   const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES])
{
	struct mldsa_request request = {.sig = sig, .message = message, .rnd = rnd};
	struct mldsa_key key;
	const int error = MLDSA_SIGNS ? pqc_mldsa_open_packed(&key, set, sk) : -ENOTSUP;

	return error != 0 ? error : pqc_mldsa_run(&key, sign, &request);
}

int pqc_mldsa_sign_cached(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
			  const struct pqc_mldsa_message *message,
			  const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES], unsigned int *attempts)
{
	struct mldsa_request request = {.sig = sig, .message = message, .rnd = rnd};
	const int error = run_cached(set, cache, sign, &request);

	if (attempts != NULL) {
		*attempts = request.attempts;
	}
	return error;
}

struct beginning {
	struct pqc_mldsa_job *job;
	const struct pqc_mldsa_message *message;
	const uint8_t *rnd;
};

static int begin(struct mldsa_signer *signer, void *arguments)
{
	const struct beginning *beginning = arguments;
	const int error = pqc_mldsa_take_message(signer, beginning->message);

	if (error == 0) {
		derive_seed(signer, beginning->rnd);
		*beginning->job = signer->job;
	}
	return error;
}

int pqc_mldsa_begin(enum pqc_mldsa_set set, struct pqc_mldsa_job *job, const uint32_t *cache,
		    const struct pqc_mldsa_message *message,
		    const uint8_t rnd[PQC_MLDSA_RANDOM_BYTES])
{
	return run_cached(set, cache, begin, &(struct beginning){job, message, rnd});
}

struct step {
	uint8_t *sig;
	const struct pqc_mldsa_job *job;
	unsigned int number;
	const volatile unsigned int *limit;
};

static int attempt(struct mldsa_signer *signer, void *arguments)
{
	const struct step *step = arguments;

	if (step->number >= MLDSA_MAX_ATTEMPTS) {
		return -EINVAL;
	}
	pqc_mldsa_copy((uint8_t *)&signer->job, (const uint8_t *)step->job, sizeof(signer->job));
	signer->number = step->number;
	signer->limit = step->limit;
	if (passes(signer, step->sig)) {
		return 0;
	}
	pqc_wipe(step->sig, mldsa_sig_bytes(signer->key->p));
	return -EAGAIN;
}

int pqc_mldsa_attempt(enum pqc_mldsa_set set, uint8_t *sig, const uint32_t *cache,
		      const struct pqc_mldsa_job *job, unsigned int number,
		      const volatile unsigned int *limit)
{
	return run_cached(set, cache, attempt, &(struct step){sig, job, number, limit});
}
