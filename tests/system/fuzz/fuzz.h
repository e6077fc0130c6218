/* SPDX-License-Identifier: Apache-2.0 */

/* What every target needs: libFuzzer's entry points, assertions and recipes. */

#ifndef TESTS_FUZZ_FUZZ_H_
#define TESTS_FUZZ_FUZZ_H_

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tlv.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

static inline _Noreturn void broken(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: invariant broken: %s\n", file, line, condition);
	abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Memory of exactly `len` bytes, so that ASan sees one byte too many. The caller frees it. */
struct block {
	uint8_t *data;
	size_t len;
};

struct block block_copy(const void *data, size_t len);

static inline struct pqmqtt_span block_span(struct block block)
{
	return (struct pqmqtt_span){block.data, block.len};
}

/*
 * A target's input is a recipe, in which a few bytes stand for a length, a CRC or a long run. It
 * stays short, and most of its mutations stay well formed. Any bytes have a recipe (recipes.py).
 */
struct block recipe_expand(const uint8_t *recipe, size_t len);

/* Takes the next byte, or 0 at the end. */
static inline uint8_t take_byte(struct pqmqtt_span *input)
{
	if (input->len == 0) {
		return 0;
	}
	input->len--;
	return *input->data++;
}

/* Takes a TLV without help from the parser under test. One that overruns is cut short. */
bool take_part(struct pqmqtt_span *list, struct pqmqtt_tlv *part);

#endif /* TESTS_FUZZ_FUZZ_H_ */
