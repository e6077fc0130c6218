/* SPDX-License-Identifier: Apache-2.0 */

/* The node's build against the golden frames and handshake, on the host and under simavr. */

#include <errno.h>

#include <pqmqtt/publisher.h>
#include <pqmqtt/readings.h>

#include "crypto.h"
#include "handshake.h"
#include "support/unit.h"

#define GOLDEN(name, bytes)                                                                        \
	static const PQMQTT_ROM uint8_t golden_##name[] __attribute__((unused)) = bytes;
#include "golden.inc"
#undef GOLDEN

#define LEN(name)             (sizeof(golden_##name) - 1)
#define LOAD(name, out)       load(out, golden_##name, LEN(name))
#define EXPECT(name, at, len) assert_true((len) == LEN(name) && matches(at, golden_##name, len))

static uint8_t buffer[PQMQTT_TINY_BUFFER_BYTES];
static uint8_t wire[2500];
static size_t wire_at;
static size_t wire_len;

static size_t load(uint8_t *out, const PQMQTT_ROM uint8_t *from, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		out[i] = from[i];
	}
	return len;
}

static bool matches(const uint8_t *at, const PQMQTT_ROM uint8_t *expected, size_t len)
{
	while (len > 0 && at[len - 1] == expected[len - 1]) {
		len--;
	}
	return len == 0;
}

static void send_part(void *context, const uint8_t *part, size_t len, size_t total)
{
	(void)context;
	assert_true((total > 0) == (wire_at == 0) && len <= sizeof(buffer));
	wire_len += total;
	put_bytes(wire + wire_at, part, len);
	wire_at += len;
}

static int receive_part(void *context, uint8_t *part, size_t len)
{
	(void)context;
	if (len > wire_len - wire_at) {
		return -ENOTCONN;
	}
	memcpy(part, wire + wire_at, len);
	wire_at += len;
	return 0;
}

static const struct pqmqtt_crypto crypto = PQMQTT_AVR_CRYPTO;
static const struct pqmqtt_platform platform = {
	.send_part = send_part, .receive_part = receive_part, .read_image = memcpy};
static struct pqmqtt_handshake handshake = {.platform = &platform};
static struct pqmqtt_session session;
static struct pqmqtt_welcome welcome;

static void check_frame(const char *name, const PQMQTT_ROM uint8_t *bytes, size_t len)
{
	struct pqmqtt_frame parsed;
	const bool good = strncmp(name, "good_", 5) == 0;

	if (good || strncmp(name, "bad_", 4) == 0) {
		assert_true(good ==
			    (pqmqtt_frame_parse(&parsed, wire, load(wire, bytes, len)) == 0));
	}
}

TEST(frames_are_accepted_and_rejected)
{
#define GOLDEN(name, bytes) check_frame(#name, golden_##name, LEN(name));
#include "golden.inc"
}

/* Gives message 2, of which only `arrives` bytes come, with a change in one byte unless that is 0.
 */
static int reply(size_t changed, size_t arrives)
{
	const size_t len = LOAD(message_2, wire);

	wire[changed] ^= changed > 0;
	memcpy(buffer, wire, FRAME_HEADER);
	wire_at = FRAME_HEADER;
	wire_len = arrives;
	return pqmqtt_handshake_finish(&handshake, buffer, len, &session, &welcome);
}

TEST(the_streamed_handshake_has_the_golden_bytes)
{
	static uint8_t image[LEN(image)];
	static struct pqmqtt_provision provision;
	const size_t all = LEN(message_2);
	struct pqmqtt_handshake_random random;
	size_t len;

	LOAD(ephemeral_seed, random.ephemeral_seed);
	LOAD(m_S, random.encaps);
	assert_int_equal(pqmqtt_provision_parse(&provision, image, LOAD(image, image)), 0);
	assert_int_equal(pqmqtt_handshake_init(&handshake, &provision, &crypto, buffer), 0);
	assert_int_equal(pqmqtt_handshake_start(&handshake, &random, buffer, &len), 0);
	assert_true(len == 0 && wire_at == wire_len);
	EXPECT(message_1, wire, wire_len);

	/* Neither a change nor a cut spoils the handshake for the true reply. */
	assert_int_equal(reply(FRAME_HEADER, all), -ENOTCONN);
	for (size_t at = 20; at < all; at += sizeof(int) == 2 ? all : 97) {
		assert_int_equal(reply(at, all), -EBADMSG);
		assert_int_equal(reply(0, at), -ENOTCONN);
	}
	assert_int_equal(reply(0, all), 0);
	put32(put32(put64(buffer, welcome.time_us), welcome.highest_boot), welcome.command_counter);
	EXPECT(welcome, buffer, 16);
	EXPECT(k_up, session.up_key, sizeof(session.up_key));
	EXPECT(k_down, session.down_key, sizeof(session.down_key));
	EXPECT(session, session.id, sizeof(session.id));
	assert_int_equal(reply(0, all), -ENOTCONN);
}

TEST(that_session_seals_and_opens_the_golden_frames)
{
	struct pqmqtt_readings readings = {.data = buffer, .size = sizeof(buffer)};
	struct pqmqtt_frame inner;

	assert_int_equal(pqmqtt_readings_add(&readings, PQMQTT_TEMPERATURE, 0, -18250000), 0);
	assert_int_equal(pqmqtt_readings_add(&readings, PQMQTT_VOLTAGE, 1, 3300000), 0);
	assert_int_equal(pqmqtt_readings_add_opaque(&readings, "\0\xff", 2), 0);
	EXPECT(readings, buffer, readings.len);

	size_t len = LOAD(plain, buffer + SEALED_HEADER);

	/* The signed frame had the first counter. */
	session.next_counter++;
	assert_int_equal(pqmqtt_session_seal(&session, &crypto, buffer, &len), 0);
	EXPECT(sealed, buffer, len);
	len = LOAD(sealed_receipt, buffer);
	assert_int_equal(pqmqtt_session_open(&session, &crypto, buffer, len, &inner), 0);
	EXPECT(receipt, inner.body.data - FRAME_HEADER, FRAME_HEADER + inner.body.len);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_are_accepted_and_rejected),
		cmocka_unit_test(the_streamed_handshake_has_the_golden_bytes),
		cmocka_unit_test(that_session_seals_and_opens_the_golden_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
