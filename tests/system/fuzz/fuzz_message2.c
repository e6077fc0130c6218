/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: start(1) | welcome(16) | edits(3 each). The welcome is sealed into a true message 2, for a
 * device that awaits it. The device must take that message, and ignore any other, unmoved.
 */

#include "device.h"

#include "units.h"

#define OLD_BOOT 5000U

/* Three parameter sets, hybrid or not, on a blank device or on one whose boot is OLD_BOOT. */
static struct start {
	struct device device;
	struct answer answer;
} starts[12];

enum edit {
	/* Flips bits in the first 11 bytes, or in the last 32. */
	EDIT_HEAD,
	EDIT_TAIL,
	/* Flips a bit between those. This counts once, as does the next, to bound the cache. */
	EDIT_MIDDLE,
	/* Puts 0 or 1, a point of small order, where x_S goes. */
	EDIT_POINT,
	/* Sets the length, with or without the header's. */
	EDIT_RESIZE,
	EDIT_CUT,
	EDITS
};

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	for (size_t i = 0; i < COUNT(starts); i++) {
		device_provision(PQC_MLKEM_512 + i % 3, i / 3 % 2);
		device_start();
		if (i >= 6) {
			device.publisher.state.boot = OLD_BOOT - 1;
			CHECK(pqmqtt_state_store(&device.publisher.state) == 0);
			device_start();
		}
		device_answer(&starts[i].answer);
		device.now += 1000;
		starts[i].device = device;
	}
	return 0;
}

static size_t edit(uint8_t *frame, size_t true_len, struct pqmqtt_span input)
{
	bool middle_edited = false;
	size_t len = true_len;

	for (; input.len >= 3; input.data += 3, input.len -= 3) {
		const enum edit kind = input.data[0] % EDITS;
		const size_t number = get16(input.data + 1);

		if (kind == EDIT_HEAD) {
			frame[input.data[1] % 11] ^= input.data[2];
		} else if (kind == EDIT_TAIL) {
			frame[true_len - 1 - input.data[1] % 32] ^= input.data[2];
		} else if (kind == EDIT_RESIZE || kind == EDIT_CUT) {
			len = number % (2 * MESSAGE_2_MAX);
			put16(frame + 1, (kind == EDIT_RESIZE ? len : true_len) - 3);
		} else if (!middle_edited && kind == EDIT_MIDDLE) {
			const size_t at = 11 + number % (true_len - 11 - 32);

			frame[at] ^= 1U << at % 8;
		} else if (!middle_edited) {
			uint8_t *point = frame + 11 + PQC_MLKEM_CT_BYTES(device.provision.mlkem);

			memset(point, 0, 32);
			point[0] = number % 2;
		}
		middle_edited |= kind == EDIT_MIDDLE || kind == EDIT_POINT;
	}
	return len;
}

static void check_welcomed(const struct answer *answer, uint32_t highest_boot, int ret)
{
	const struct pqmqtt_publisher *publisher = &device.publisher;
	const struct pqmqtt_session *session = &publisher->session;
	const uint32_t boot = publisher->status.boot;
	const uint64_t claim = boot > highest_boot ? boot : (uint64_t)highest_boot + 1024;

	CHECK(!publisher->handshake.pending && (boot == 0 || boot == OLD_BOOT));
	if (claim > UINT64_C(0xFF000000) + 1024) {
		CHECK(ret == -EOVERFLOW && publisher->contact.phase == PHASE_NONE);
		return;
	}
	CHECK(ret == 0 && publisher->contact.phase == PHASE_CONFIRMING);
	CHECK(publisher->claimed_boot == claim);
	CHECK(memcmp(session->up_key, answer->keys.up, 32) == 0);
	CHECK(memcmp(session->down_key, answer->keys.down, 32) == 0);
	CHECK(memcmp(session->id, answer->keys.id, 8) == 0);
	CHECK(session->next_counter == 0 && session->window == 0);
}

static int deliver(const uint8_t *frame, size_t len)
{
	const struct block copy = block_copy(frame, len);
	const int ret = pqmqtt_publisher_receive(&device.publisher, copy.data, len, device.now);

	free(copy.data);
	return ret;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t authentic[2 * MESSAGE_2_MAX];
	static uint8_t frame[2 * MESSAGE_2_MAX];
	static struct pqmqtt_publisher before;

	if (size < 17) {
		return 0;
	}

	const struct start *start = &starts[data[0] % COUNT(starts)];
	const struct answer *answer = &start->answer;

	device = start->device;
	memcpy(authentic, answer->frame, sizeof(answer->frame));
	seal_welcome(answer, authentic, data + 1);
	memcpy(frame, authentic, sizeof(frame));

	const size_t len = edit(frame, answer->len, (struct pqmqtt_span){data + 17, size - 17});

	if (len == answer->len && memcmp(frame, authentic, len) == 0) {
		check_welcomed(answer, get32(data + 9), deliver(frame, len));
	}
	/* By now the frame is either forged or a replay. */
	memcpy(&before, &device.publisher, sizeof(before));
	CHECK(deliver(frame, len) < 0 && device_only_dropped(&before));
	return 0;
}
