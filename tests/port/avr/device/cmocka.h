/* SPDX-License-Identifier: Apache-2.0 */

/* As much of cmocka as the unit tests use, for a chip with no C library for files. */

#ifndef TESTS_AVR_DEVICE_CMOCKA_H_
#define TESTS_AVR_DEVICE_CMOCKA_H_

#include <stdbool.h>
#include <string.h>

struct CMUnitTest {
	void (*run)(void **state);
};

void check(bool holds, int line);
int run_tests(const struct CMUnitTest *tests, size_t count);

#define cmocka_unit_test(test)                                                                     \
	{                                                                                          \
		test                                                                               \
	}
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
	run_tests(tests, sizeof(tests) / sizeof((tests)[0]))

#define assert_true(value)                 check(value, __LINE__)
#define assert_false(value)                assert_true(!(value))
#define assert_int_equal(a, b)             assert_true((uint64_t)(a) == (uint64_t)(b))
#define assert_int_not_equal(a, b)         assert_true((uint64_t)(a) != (uint64_t)(b))
#define assert_memory_equal(a, b, len)     assert_true(memcmp(a, b, len) == 0)
#define assert_memory_not_equal(a, b, len) assert_true(memcmp(a, b, len) != 0)
#define assert_string_equal(a, b)          assert_true(strcmp(a, b) == 0)
#define assert_in_range(value, least, most)                                                        \
	assert_true((uint64_t)(value) - (least) <= (uint64_t)(most) - (least))

/* avr-libc has none. */
#define llabs __builtin_llabs

#endif /* TESTS_AVR_DEVICE_CMOCKA_H_ */
