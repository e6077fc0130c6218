/* SPDX-License-Identifier: Apache-2.0 */

/* Input: the state partition (flash.h). Whatever it holds, new values can replace the old. */

#include "flash.h"

#include "state.h"

static struct flash flash;

static void check_origin(const struct pqmqtt_state *state, struct pqmqtt_span parts)
{
	static const uint8_t zeroes[NOTE_MAX];
	uint8_t bytes[NOTE_MAX];
	const struct pqmqtt_span note = {bytes, sizeof(bytes)};

	put_bytes(put32(put32(bytes, state->boot), state->settings_generation), state->random, 32);
	if (pqmqtt_state_is_blank(state)) {
		CHECK(memcmp(bytes, zeroes, sizeof(bytes)) == 0);
	} else {
		CHECK(flash_was_given(parts, RECORD_NOTE, 0, note) ||
		      flash_was_given(parts, RECORD_HEADER, 18, note));
	}
}

static void check_stored(const struct pqmqtt_state *state)
{
	struct pqmqtt_state found;

	CHECK(pqmqtt_state_load(&found, &flash.driver) == 0);
	CHECK(found.boot == state->boot && found.settings_generation == state->settings_generation);
	CHECK(memcmp(found.random, state->random, sizeof(found.random)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block input = recipe_expand(data, size);
	const struct pqmqtt_span parts = flash_fill(&flash, "PQMS", 2, block_span(input));
	const bool may_fail = flash.failing_read > 0;
	struct pqmqtt_state state;
	const int ret = pqmqtt_state_load(&state, &flash.driver);
	const bool read_failed = may_fail && flash.failing_read == 0;

	CHECK(flash.changes == 0);
	CHECK(ret == 0 || ret == -ENOTSUP || (ret == -EIO && read_failed));
	flash.failing_read = 0;
	if (ret == 0 && read_failed) {
		/* A read that failed must never pass for blank or older state. */
		check_stored(&state);
	}
	if (ret == 0) {
		check_origin(&state, parts);
	}
	if (ret == 0 && state.ring.head < FLASH_LAST_SEQUENCE) {
		state.boot++;
		state.random[31]++;
		CHECK(pqmqtt_state_store(&state) == 0);
		check_stored(&state);
	}
	free(input.data);
	return 0;
}
