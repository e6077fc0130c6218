/* SPDX-License-Identifier: Apache-2.0 */

#include "sender.h"
#include "shelf.h"

#define TIMEOUT_US UINT64_C(1000000)

static const struct pqmqtt_settings settings = {
	.batch_count = 1, .batch_max = 3, .timeout_ms = 1000, .mode = PQMQTT_MODE_SEALED};
static struct pqmqtt_sender sender;

static void submit(uint32_t samples)
{
	while (samples-- > 0) {
		append_many(1);
		pqmqtt_sender_appended(&sender, 0);
	}
}

static void start(uint32_t samples)
{
	make_outbox(false);
	pqmqtt_sender_init(&sender, &settings, &outbox);
	submit(samples);
}

/* With `samples` 0, nothing may be due. */
static void assert_takes(uint64_t now, uint32_t first, uint16_t samples)
{
	uint8_t frame[4 * SAMPLE_TLV];
	struct pqmqtt_batch batch;

	assert_int_equal(pqmqtt_sender_take(&sender, now, frame, sizeof(frame), &batch),
			 samples > 0);
	assert_int_equal(batch.samples, samples);
	assert_int_equal(batch.len, samples * SAMPLE_TLV);
	assert_true(samples > 0 ? batch.first.count == first
				: pqmqtt_sender_deadline(&sender) > now);
}

static uint32_t backlog_after_receipt(uint32_t boot, uint32_t first, uint32_t last)
{
	struct pqmqtt_batch batch;

	pqmqtt_sender_receipt(&sender, boot, first, last);
	while (pqmqtt_sender_land(&sender, &batch)) {
	}
	return backlog();
}

TEST(a_receipt_frees_only_what_it_names)
{
	start(6);
	assert_takes(0, 0, 3);
	assert_int_equal(backlog_after_receipt(2, 0, 9), 6);
	assert_int_equal(backlog_after_receipt(1, 1, 2), 6);
	assert_int_equal(backlog_after_receipt(1, 2, 0), 6);
	assert_int_equal(backlog_after_receipt(1, 0, 1), 6);
	assert_int_equal(backlog_after_receipt(1, 2, UINT32_MAX), 3);
}

TEST(only_the_flight_with_no_receipt_is_sent_again_and_ever_later)
{
	start(100);
	for (uint32_t flight = 0; flight < PQMQTT_FLIGHTS; flight++) {
		assert_takes(0, 3 * flight, 3);
	}
	assert_int_equal(backlog_after_receipt(1, 3, 3 * PQMQTT_FLIGHTS - 1), 100);
	assert_takes(TIMEOUT_US - 1, 0, 0);
	assert_takes(TIMEOUT_US, 0, 3);
	assert_takes(3 * TIMEOUT_US - 1, 0, 0);
	assert_takes(3 * TIMEOUT_US, 0, 3);
	assert_int_equal(backlog_after_receipt(1, 0, 2), 100 - 3 * PQMQTT_FLIGHTS);
}

TEST(a_flight_that_an_overflow_cuts_goes_on_with_what_is_left)
{
	start(A_SECTOR + 2);
	for (uint32_t first = 0; first < A_SECTOR - 1; first += 3) {
		assert_takes(0, first, 3);
		backlog_after_receipt(1, 0, first + 2);
	}
	assert_takes(0, A_SECTOR - 1, 3);
	submit((SECTORS - 2) * A_SECTOR - 1);
	assert_int_equal(outbox.gap.dropped, 1);
	assert_takes(TIMEOUT_US, A_SECTOR, 2);
	assert_takes(TIMEOUT_US, A_SECTOR + 2, 3);
}

TEST(a_sample_damaged_in_flight_does_not_hold_up_the_rest)
{
	start(6);
	assert_takes(0, 0, 3);
	assert_takes(0, 3, 3);
	chip->cells[SECTOR + 53 + 59 + 20] ^= 1;
	assert_takes(TIMEOUT_US, 0, 1);
	assert_takes(TIMEOUT_US, 2, 3);
	assert_takes(TIMEOUT_US, 5, 1);
	assert_int_equal(backlog_after_receipt(1, 0, 5), 0);
	assert_true(pqmqtt_sender_deadline(&sender) == PQMQTT_NEVER);
}

TEST(a_failed_read_frees_and_skips_nothing)
{
	uint8_t frame[SAMPLE_TLV];
	struct pqmqtt_batch batch;

	start(3);
	chip->reads_to_fail = 1;
	assert_int_equal(pqmqtt_sender_take(&sender, 0, frame, sizeof(frame), &batch), -EIO);
	assert_int_equal(backlog_after_receipt(1, 0, 2), 3);
	assert_takes(0, 0, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_receipt_frees_only_what_it_names),
		cmocka_unit_test(only_the_flight_with_no_receipt_is_sent_again_and_ever_later),
		cmocka_unit_test(a_flight_that_an_overflow_cuts_goes_on_with_what_is_left),
		cmocka_unit_test(a_sample_damaged_in_flight_does_not_hold_up_the_rest),
		cmocka_unit_test(a_failed_read_frees_and_skips_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
