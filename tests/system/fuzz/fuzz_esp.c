/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: version(1) | run(1) | three TLVs. The first one's value is the modem's answer at the turn
 * that its tag gives, the second's is what the modem says unasked, and the third's is all that the
 * broker sends. The second's tag, unless 0, restarts the board while the modem waits for bytes.
 * The ESP-AT client must stay within its buffers, end every operation, and recover.
 */

#include "fuzz.h"

#include "../../pqmqtt/esp_rig.h"

#define BUFFER_BYTES 300
#define LONGEST_US   (90 * SECOND)

static const struct pqmqtt_provision provision = {
	.wifi_ssid = "shed", .wifi_password = "secret", .broker_host = "broker", .broker_port = 1};

static int finish(void)
{
	const uint64_t before = rig.now_us;
	const int result = rig_run();

	CHECK(result <= 0 && rig.now_us - before < LONGEST_US);
	CHECK(strlen(rig.esp.address) < ESP_ADDRESS_SIZE && strchr(rig.esp.address, '"') == NULL);
	return result;
}

static void converse(struct pqmqtt_span unasked, struct pqmqtt_span broker)
{
	const bool sound = rig.odd_turn == 0 && unasked.len == 0;
	uint8_t *got = malloc(broker.len + 1);
	size_t len;
	int error;

	pqmqtt_esp_send(&rig.esp, 20);
	CHECK(finish() == 0 || !sound);
	rig_say(unasked.data, unasked.len);
	rig_arrive(broker.data, broker.len / 2);
	len = rig_read(got, broker.len / 4 + 1, &error);
	rig_arrive(rig.held, broker.len - (size_t)(rig.held - broker.data));
	len += len <= broker.len ? rig_read(got + len, broker.len + 1 - len, &error) : 0;
	if (sound && error != -ENOBUFS) {
		CHECK(len == broker.len && (len == 0 || memcmp(got, broker.data, len) == 0));
	}
	free(got);
	pqmqtt_esp_tend(&rig.esp, rig.now_us);
	(void)finish();
	pqmqtt_esp_close(&rig.esp);
	(void)finish();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint16_t versions[] = {106, 107, 202};
	const struct block expanded = recipe_expand(data, size);
	struct pqmqtt_span input = block_span(expanded);
	struct pqmqtt_tlv parts[3] = {0};
	uint8_t *buffer = malloc(BUFFER_BYTES);
	int tries = 0;

	rig_start(versions[take_byte(&input) % COUNT(versions)], false, buffer, BUFFER_BYTES);
	rig.run = take_byte(&input);
	for (size_t i = 0; i < COUNT(parts); i++) {
		if (!take_part(&input, &parts[i])) {
			parts[i].value.data = buffer;
		}
	}
	rig.odd_turn = parts[0].tag;
	rig.odd = parts[0].value.data;
	rig.odd_len = parts[0].value.len;
	pqmqtt_esp_open(&rig.esp, &provision);
	if (finish() == 0) {
		converse(parts[1].value, parts[2].value);
	}

	/* Whatever it has heard, and though the board restarts in a send, the modem soon serves. */
	if (parts[1].tag > 0) {
		rig.awaited = rig.announced = 8 * (size_t)parts[1].tag;
		rig_restart_board();
	}
	rig.odd_turn = 0;
	do {
		CHECK(++tries <= 2);
		pqmqtt_esp_open(&rig.esp, &provision);
	} while (finish() < 0);
	free(buffer);
	free(expanded.data);
	return 0;
}
