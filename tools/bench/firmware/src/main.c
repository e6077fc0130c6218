/* SPDX-License-Identifier: Apache-2.0 */

/* Prints the rows of `make bench` on the console (docs/guide/measuring.md). */

#include <stdlib.h>

#include <zephyr/kernel.h>

#include "cases.h"

#define TUNED IS_ENABLED(CONFIG_PQCRYPTO_BACKEND_TUNED)

static const struct scheme schemes[] = {
	{"ML-KEM-512", PQC_MLKEM_512, 0, IS_ENABLED(CONFIG_PQCRYPTO_MLKEM_512)},
	{"ML-KEM-768", PQC_MLKEM_768, 0, IS_ENABLED(CONFIG_PQCRYPTO_MLKEM_768)},
	{"ML-KEM-1024", PQC_MLKEM_1024, 0, IS_ENABLED(CONFIG_PQCRYPTO_MLKEM_1024)},
	{"ML-DSA-44", 0, PQC_MLDSA_44, IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_44)},
	{"ML-DSA-65", 0, PQC_MLDSA_65, IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_65)},
	{"ML-DSA-87", 0, PQC_MLDSA_87, IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_87)},
};

static const struct {
	const char *name;
	unsigned int runs;
	bool kem;
	bool dsa;
} operations[] = {
	[KEYGEN] = {"keygen", CONFIG_BENCH_RUNS, true, true},
	[ENCAPS] = {"encaps", CONFIG_BENCH_RUNS, true, false},
	[DECAPS] = {"decaps", CONFIG_BENCH_RUNS, true, false},
	[SIGN] = {"sign", CONFIG_BENCH_SIGN_RUNS, false, true},
	[VERIFY] = {"verify", CONFIG_BENCH_RUNS, false, true},
	[SIGN_CACHED] = {"sign-cached", CONFIG_BENCH_SIGN_RUNS, false, TUNED},
	[SIGN_ONLINE] = {"sign-online", CONFIG_BENCH_SIGN_RUNS, false,
			 IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_ONLINE)},
};

static uint32_t cycles[MAX(CONFIG_BENCH_RUNS, CONFIG_BENCH_SIGN_RUNS)];

static int ascending(const void *left, const void *right)
{
	const uint32_t a = *(const uint32_t *)left;
	const uint32_t b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static uint32_t average(uint64_t sum, unsigned int count)
{
	return count == 0 ? 0 : (uint32_t)((sum + count / 2) / count);
}

static uint32_t square_root(uint64_t square)
{
	uint64_t root = 0;

	for (uint64_t bit = BIT64(31); bit != 0; bit >>= 1) {
		root |= (root | bit) * (root | bit) <= square ? bit : 0;
	}
	return (uint32_t)root;
}

/* runs, mean, min, max, sd, p95 and p99, the last two by nearest rank. */
static void print_statistics(unsigned int runs)
{
	uint64_t sum = 0;
	uint64_t variance = 0;

	qsort(cycles, runs, sizeof(cycles[0]), ascending);
	for (unsigned int i = 0; i < runs; i++) {
		sum += cycles[i];
	}

	const uint32_t mean = average(sum, runs);

	for (unsigned int i = 0; runs > 1 && i < runs; i++) {
		const uint64_t distance = cycles[i] > mean ? cycles[i] - mean : mean - cycles[i];

		variance += distance * distance / (runs - 1);
	}
	printk("%u,%u,%u,%u,%u,%u,%u,", runs, mean, cycles[0], cycles[runs - 1],
	       square_root(variance), cycles[DIV_ROUND_UP(runs * 95, 100) - 1],
	       cycles[DIV_ROUND_UP(runs * 99, 100) - 1]);
}

/* A column that is empty where it does not apply. */
static void print_optional(uint32_t value, char end)
{
	if (value != 0) {
		printk("%u", value);
	}
	printk("%c", end);
}

static int print_row(const struct scheme *scheme, enum operation operation)
{
	const unsigned int runs = operations[operation].runs;
	const bool online = operation == SIGN_ONLINE;
	const uint32_t commitment = online ? PQC_MLDSA_COMMITMENT_BYTES(scheme->dsa) : 0;
	uint64_t setup = 0;
	uint64_t idle = 0;
	uint32_t attempts = 0;
	uint32_t stack = 0;

	for (unsigned int i = 0; i < runs; i++) {
		struct outcome outcome;
		const int ret = case_run(scheme, operation, i, &outcome);

		if (ret != 0) {
			printk("# error: %s %s, case %u, failed with %d\n", scheme->name,
			       operations[operation].name, i, ret);
			return ret;
		}
		cycles[i] = outcome.cost.cycles;
		stack = MAX(stack, outcome.cost.stack);
		attempts += outcome.attempts;
		setup += outcome.setup;
		idle += (uint64_t)outcome.commit *
			MIN(outcome.attempts, CONFIG_BENCH_POOL_COMMITMENTS);
	}
	printk("%s,%s,%s,", TUNED ? "tuned" : "pqclean", scheme->name, operations[operation].name);
	print_statistics(runs);
	printk("%u,,%lu,%u,", stack, setup != 0 ? PQC_MLDSA_CACHE_BYTES(scheme->dsa) : 0,
	       commitment * CONFIG_BENCH_POOL_COMMITMENTS);
	print_optional(commitment, ',');
	if (attempts != 0) {
		const uint32_t thousandths = average(attempts * UINT64_C(1000), runs);

		printk("%u.%03u", thousandths / 1000, thousandths % 1000);
	}
	printk(",");
	print_optional(average(setup, runs), ',');
	print_optional(average(idle, runs), '\n');
	return 0;
}

int main(void)
{
	printk("# pqmqtt-bench version=1 board=%s clock_hz=%u\n", CONFIG_BOARD,
	       (unsigned int)sys_clock_hw_cycles_per_sec());
	printk("backend,scheme,operation,runs,mean,min,max,sd,p95,p99,stack,code,cache,pool,"
	       "commitment,attempts,setup,idle\n");
	for (size_t set = 0; set < ARRAY_SIZE(schemes); set++) {
		const struct scheme *scheme = &schemes[set];

		for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
			const bool applies =
				scheme->kem != 0 ? operations[i].kem : operations[i].dsa;

			if (scheme->built && applies && print_row(scheme, i) != 0) {
				return 0;
			}
		}
	}
	printk("# end\n");
	return 0;
}
