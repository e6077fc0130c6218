/* SPDX-License-Identifier: Apache-2.0 */

#include <errno.h>
#include <string.h>

#include <pqmqtt/measure.h>

#include "support/unit.h"

/* Tag 7, no flags, 12 bytes, two samples, 1,000 us apart, a window of 3. */
static const uint8_t command[] = {'P', 'Q', 'M', 'L', 1, 0, 7, 0,    0, 12,
				  0,   0,   0,   2,   0, 0, 3, 0xE8, 0, 3};

static void test_a_late_sample_moves_no_other(void **state)
{
	static const uint8_t second[] = {0x7F, 0, 12, 0, 7, 0, 0, 0, 1, 0, 0, 0x04, 0x4C, 0, 0};
	uint8_t buffer[128];
	struct pqmqtt_readings readings = {.data = buffer, .size = sizeof(buffer)};
	struct pqmqtt_plan plan;

	(void)state;
	assert_int_equal(pqmqtt_plan_parse(&plan, command, sizeof(command), 100), 0);
	assert_int_equal(pqmqtt_plan_due(&plan, 99, 50000), 100);
	pqmqtt_plan_take(&plan, 100, &readings);
	assert_int_equal(pqmqtt_plan_due(&plan, 99, 50000), 1100);
	pqmqtt_plan_take(&plan, 1100, &readings);
	assert_int_equal(readings.len, sizeof(second));
	assert_memory_equal(buffer, second, sizeof(second));
	assert_int_equal(pqmqtt_plan_due(&plan, 0, 50000), PQMQTT_NEVER);
}

static void test_with_no_interval_the_window_paces(void **state)
{
	const struct pqmqtt_plan plan = {.samples = 9, .window = 3};

	(void)state;
	assert_int_equal(pqmqtt_plan_due(&plan, 2, 500), 500);
	assert_int_equal(pqmqtt_plan_due(&plan, 3, 500), PQMQTT_NEVER);
}

static void test_a_bad_command_changes_nothing(void **state)
{
	static const struct {
		size_t place;
		uint8_t value;
		int result;
	} edits[] = {{0, 'X', -ENOTSUP}, {4, 2, -ENOTSUP}, {6, 0, -EINVAL},  {7, 2, -EINVAL},
		     {7, 8, -EINVAL},    {9, 9, -EINVAL},  {9, 126, -EINVAL}};
	struct pqmqtt_plan plan = {.tag = 99};
	uint8_t edited[sizeof(command)];

	(void)state;
	for (size_t i = 0; i < sizeof(edits) / sizeof(edits[0]); i++) {
		memcpy(edited, command, sizeof(command));
		edited[edits[i].place] = edits[i].value;
		assert_int_equal(pqmqtt_plan_parse(&plan, edited, sizeof(edited), 0),
				 edits[i].result);
	}
	/* Each cut ends where the array does, so that ASan sees a read beyond it. */
	for (size_t len = 0; len < sizeof(command); len++) {
		uint8_t *cut = memcpy(edited + sizeof(edited) - len, command, len);

		assert_true(pqmqtt_plan_parse(&plan, cut, len, 0) < 0);
	}
	assert_int_equal(plan.tag, 99);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_late_sample_moves_no_other),
		cmocka_unit_test(test_with_no_interval_the_window_paces),
		cmocka_unit_test(test_a_bad_command_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
