/* SPDX-License-Identifier: Apache-2.0 */

/* The interpreter runs code that is under development, so no code may take it out of bounds. */

#include <stdlib.h>

#include "support/unit.h"

#include "armv6m.h"

#define CODE_BYTES 64
#define SLOTS      (M0_FLASH_SIZE / 2 + 2)

static uint32_t next(uint32_t *state)
{
	*state = *state * 1664525U + 1013904223U;
	return *state >> 8;
}

static void test_random_code_stays_in_bounds(void **state)
{
	static const uint32_t edges[] = {0,
					 M0_FLASH,
					 M0_FLASH + M0_FLASH_SIZE,
					 M0_RAM,
					 M0_RAM + M0_RAM_SIZE,
					 M0_RAM + M0_RAM_SIZE / 2,
					 M0_EXIT};
	uint8_t *flash = calloc(M0_FLASH_SIZE, 1);
	struct m0_site *sites = calloc(SLOTS, sizeof(*sites));
	struct m0_cpu cpu = {
		.flash = flash,
		.code = calloc(SLOTS, sizeof(*cpu.code)),
		.ram = calloc(M0_RAM_SIZE, 1),
		.written = calloc(M0_RAM_SIZE, 1),
		.secret_ram = calloc(M0_RAM_SIZE, 1),
		.cycle_limit = 1000,
		.taint = 1,
	};
	unsigned int stops = 0;
	uint32_t seed = 1;

	(void)state;
	for (int round = 0; round < 100000; round++) {
		for (int i = 0; i < CODE_BYTES; i++) {
			flash[i] = (uint8_t)next(&seed);
		}
		for (int i = 0; i < PC; i++) {
			cpu.r[i] = edges[next(&seed) % (sizeof(edges) / sizeof(*edges))] +
				   next(&seed) % 16 - 8;
		}
		cpu.r[SP] = round % 3 == 0 ? M0_RAM + 8 : M0_RAM + M0_RAM_SIZE - 8;
		cpu.r[PC] = M0_FLASH;
		cpu.sites = round % 2 ? sites : NULL;
		m0_decode(&cpu, CODE_BYTES);
		stops |= 1U << m0_run(&cpu);
		assert_int_equal(cpu.r[M0_ZERO], 0);
	}
	/* Every way of stopping came up. */
	assert_int_equal(stops, (2U << M0_TIMEOUT) - 1);
	free(cpu.secret_ram);
	free(cpu.written);
	free(cpu.ram);
	free(cpu.code);
	free(sites);
	free(flash);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_code_stays_in_bounds)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
