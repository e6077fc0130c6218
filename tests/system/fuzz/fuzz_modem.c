/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: piece(1) | two TLVs. The first one's value is the modem's answer at the turn that its tag
 * gives, and the second's is all that the broker sends. The AVR port's clients must stay within
 * their buffers, and never wait without a limit.
 */

#include "fuzz.h"

#include "../../port/avr/peer.h"

#define POLLS 80

/* With a sound modem, a message's bytes are the last that the broker has handed over. */
static void read_message(size_t len)
{
	const size_t part = LESSER(len, PQMQTT_TINY_BUFFER_BYTES);
	uint8_t *bytes = malloc(part + 1);

	if (mqtt_read(bytes + 1, part) == 0 && peer.odd_turn == 0) {
		CHECK(memcmp(bytes + 1, peer.stream.data - part, part) == 0);
	}
	free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block expanded = recipe_expand(data, size);
	struct pqmqtt_span input = block_span(expanded);
	struct pqmqtt_tlv odd = {0};
	struct pqmqtt_tlv broker = {0};
	const size_t piece = take_byte(&input);
	size_t len;

	take_part(&input, &odd);
	take_part(&input, &broker);
	peer_start((struct peer){.stream = broker.value,
				 .piece = piece,
				 .odd_turn = odd.tag,
				 .odd_answer = odd.value});

	pqmqtt_ticks before = board_ticks();
	const int ret = mqtt_connect(&peer_provision);

	CHECK(ret == 0 || !esp_is_open());
	CHECK(board_ticks() - before < TICKS_OF_S(60));
	for (int poll = 0; poll < POLLS && esp_is_open(); poll++) {
		before = board_ticks();
		if (mqtt_poll(&len)) {
			read_message(len);
			mqtt_publish(broker.tag % 3, input.data, 0, 0);
		}
		CHECK(board_ticks() - before < TICKS_OF_S(40));
		board_sleep();
		board_sleep();
	}
	free(expanded.data);
	return 0;
}
