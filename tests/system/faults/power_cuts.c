/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Cuts the power under the outbox and the state, and prints its counts as JSON.
 *
 *   power_cuts every SEED GEOMETRY TEARS   at every operation of a scenario, with each tear, and
 *                                          again at every operation of the recovery, with TEARS
 *   power_cuts random SEED CUTS            at random, on random geometries, among other faults
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "logger.h"

#define CUTS_AN_EPISODE 40U
#define AFTERMATH_BOOTS 3

static const struct geometry geometries[] = {
	{256, 2, 3, 1, false},  {512, 2, 4, 8, true},   {256, 3, 5, 32, false},
	{1024, 2, 4, 4, false}, {2048, 2, 3, 16, true}, {4096, 2, 4, 1, false},
};

static struct {
	uint64_t operations;
	uint64_t cuts;
	uint64_t recovery_cuts;
	uint64_t samples;
	uint64_t dropped;
	uint64_t other_faults;
} counts;

static uint32_t below(uint64_t *seed, uint32_t bound)
{
	return (uint32_t)(nor_random(seed) % bound);
}

/* The outbox's own count starts again at each boot. */
static void count_dropped(const struct logger *logger, uint32_t before)
{
	if (logger->outbox.overflowed > before) {
		counts.dropped += logger->outbox.overflowed - before;
	}
}

static bool restart(struct logger *logger)
{
	nor_power_up(logger->chip);
	return logger_boot(logger);
}

/* One step of a device's life. Returns false for a boot that failed. */
static bool step(struct logger *logger, uint64_t seed, bool online)
{
	const uint32_t choice = below(&seed, 20);

	if (choice < 10 || (!online && choice >= 16)) {
		logger_append(logger);
	} else if (choice < 12) {
		logger_idle(logger);
	} else if (choice < 15) {
		/* Enough for the state to wrap its ring as often as the outbox does. */
		for (uint32_t n = 0; n <= logger->geometry.sector_size / 1024; n++) {
			logger_store_state(logger);
		}
	} else if (choice < 16) {
		return logger_boot(logger);
	} else if (choice < 19) {
		logger_deliver(logger, below(&seed, 12));
	} else {
		logger_report_gap(logger);
	}
	return true;
}

/* The first writes of a boot, which are those that meet what a cut has left. */
static void recover(struct logger *logger)
{
	if (logger_boot(logger)) {
		logger_idle(logger);
	}
	for (int i = 0; i < 2 && !logger->chip->off; i++) {
		logger_append(logger);
	}
}

/* Weak bits can change their minds at each power-up, so one clean boot proves too little. */
static void aftermath(struct logger *logger)
{
	nor_power_up(logger->chip);
	recover(logger);
	for (int i = 0; i < AFTERMATH_BOOTS; i++) {
		restart(logger);
	}
	logger_deliver(logger, UINT32_MAX);
}

static void cut_recovery(struct logger *logger, struct logger *saved, uint32_t tears)
{
	logger_copy(saved, logger);
	for (uint32_t cut = 0;; cut++) {
		logger_copy(logger, saved);
		logger->chip->random += counts.recovery_cuts;
		nor_power_up(logger->chip);
		nor_cut_after(logger->chip, cut / tears,
			      tears == NOR_TEARS ? cut % tears : NOR_ANY_TEAR);
		recover(logger);

		const bool was_cut = logger->chip->off;

		aftermath(logger);
		if (!was_cut) {
			return;
		}
		counts.recovery_cuts++;
	}
}

/* The device is online for a lap of its outbox, offline for two, and online for a fourth. */
static void cut_everywhere(uint64_t seed, const struct geometry *geometry, uint32_t tears)
{
	struct logger *logger = logger_create(geometry, seed);
	struct logger *before = logger_create(geometry, 0);
	struct logger *saved = logger_create(geometry, 0);
	uint32_t lap = 0;

	for (uint32_t n = 0; lap < 4 || logger->state.ring.head <= geometry->state_sectors; n++) {
		const uint64_t choice = nor_random(&seed);
		const bool stuck = geometry->refuse_when_full && n % 100 >= 70;

		logger_copy(before, logger);
		for (uint32_t cut = 0;; cut++) {
			snprintf(logger_context, sizeof(logger_context),
				 "step %" PRIu32 ", operation %" PRIu32 ", tear %" PRIu32, n,
				 cut / NOR_TEARS, cut % NOR_TEARS);
			nor_cut_after(logger->chip, cut / NOR_TEARS, cut % NOR_TEARS);
			if (n == 0) {
				logger_boot(logger);
			} else {
				step(logger, choice, lap == 0 || lap >= 3 || stuck);
			}
			if (!logger->chip->off) {
				break;
			}
			counts.cuts++;
			cut_recovery(logger, saved, tears);
			logger_copy(logger, before);
		}
		count_dropped(logger, before->outbox.overflowed);
		lap = logger->outbox.ring.head / geometry->outbox_sectors;
	}
	counts.operations = logger->chip->operations;
	counts.samples = logger->entries;
	logger_destroy(saved);
	logger_destroy(before);
	logger_destroy(logger);
}

static void ail(struct logger *logger, uint64_t *seed)
{
	struct nor *chip = logger->chip;
	const uint32_t choice = below(seed, 4);

	if (choice == 0) {
		memset(chip->health, NOR_GOOD, chip->sector_count);
		chip->health[below(seed, chip->sector_count)] = (uint8_t)below(seed, NOR_HEALTHS);
	} else if (choice == 1) {
		chip->reads_to_fail = 1 + below(seed, 2);
	} else {
		chip->writes_to_lose = 1 + below(seed, 4);
	}
	logger->ailing = true;
	counts.other_faults++;
}

/* Runs from a power-up to a cut, which often comes within the first few operations. */
static void live(struct logger *logger, uint64_t *seed, bool ailments)
{
	struct nor *chip = logger->chip;
	const bool online = below(seed, 2);
	const bool soon = below(seed, 2);

	/* A fault that swallows the repair of a weak header cannot be seen, nor so be survived. */
	memset(chip->health, NOR_GOOD, chip->sector_count);
	chip->writes_to_lose = 0;
	chip->reads_to_fail = 0;
	nor_power_up(chip);
	nor_cut_after(chip, below(seed, soon ? 8 : 80), NOR_ANY_TEAR);

	bool running = logger_boot(logger);

	counts.recovery_cuts += chip->off;
	for (int n = 0; running && !chip->off && n < 200; n++) {
		const uint32_t overflowed = logger->outbox.overflowed;

		if (ailments && below(seed, 12) == 0) {
			ail(logger, seed);
		}
		running = step(logger, nor_random(seed), online);
		count_dropped(logger, overflowed);
	}
	counts.cuts += chip->off;
}

static void cut_at_random(uint64_t first_seed, uint64_t cuts)
{
	for (uint64_t episode = first_seed; counts.cuts < cuts; episode++) {
		uint64_t seed = episode;
		struct geometry geometry;

		geometry.sector_size = 256U << below(&seed, PQMQTT_TINY ? 2 : 5);
		geometry.state_sectors = 2 + below(&seed, 3);
		geometry.outbox_sectors = 3 + below(&seed, 6);
		geometry.write_size = (uint8_t)(1U << below(&seed, 6));
		geometry.refuse_when_full = below(&seed, 4) == 0;

		struct logger *logger = logger_create(&geometry, episode);
		const bool ailments = below(&seed, 2);

		logger->chip->flicker = below(&seed, 3) == 0;
		for (uint32_t life = 0; life < CUTS_AN_EPISODE; life++) {
			snprintf(logger_context, sizeof(logger_context),
				 "seed %" PRIu64 ", life %" PRIu32, episode, life);
			live(logger, &seed, ailments);
		}

		/* Once the faults stop, everything must work again. */
		memset(logger->chip->health, NOR_GOOD, logger->chip->sector_count);
		logger->chip->writes_to_lose = 0;
		logger->chip->reads_to_fail = 0;
		aftermath(logger);
		logger->ailing = false;
		logger_append(logger);
		counts.operations += logger->chip->operations;
		counts.samples += logger->entries;
		logger_destroy(logger);
	}
}

int main(int argc, char **argv)
{
	uint64_t numbers[3] = {0};

	for (int i = 2; i < argc && i < 5; i++) {
		numbers[i - 2] = strtoull(argv[i], NULL, 10);
	}
	if (argc == 5 && strcmp(argv[1], "every") == 0 && numbers[2] > 0 &&
	    numbers[1] < sizeof(geometries) / sizeof(geometries[0])) {
		cut_everywhere(numbers[0], &geometries[numbers[1]], (uint32_t)numbers[2]);
	} else if (argc == 4 && strcmp(argv[1], "random") == 0) {
		cut_at_random(numbers[0], numbers[1]);
	} else {
		fputs("usage: power_cuts every SEED GEOMETRY TEARS | random SEED CUTS\n", stderr);
		return 2;
	}
	printf("{\"writes and erases\": %" PRIu64 ", \"power cuts\": %" PRIu64
	       ", \"cuts during recovery\": %" PRIu64 ", \"samples\": %" PRIu64
	       ", \"dropped by a full outbox\": %" PRIu64 ", \"other flash faults\": %" PRIu64
	       "}\n",
	       counts.operations, counts.cuts, counts.recovery_cuts, counts.samples, counts.dropped,
	       counts.other_faults);
	return 0;
}
