/* SPDX-License-Identifier: Apache-2.0 */

/*
 * A seeded model of one NOR flash chip and its power supply. A write only clears bits, and an erase
 * only sets them. A bit that either left unfinished is weak: it reads as 0 or as 1, anew after each
 * power-up, until it is written with 0 or erased.
 */

#ifndef TESTS_SUPPORT_NOR_H_
#define TESTS_SUPPORT_NOR_H_

#include <pqmqtt/platform.h>

#define NOR_REGIONS 4

/* How far the write or erase had come when the power failed. */
enum nor_tear {
	NOR_UNTOUCHED,
	/* A few bits are weak, and the rest untouched. */
	NOR_BARELY_BEGUN,
	/* The first bytes are done, then one is weak, and the rest are untouched. */
	NOR_PART_DONE,
	/* Some bits all over are done, and a few are weak. */
	NOR_SCATTERED,
	/* A few bits are weak, and the rest done. */
	NOR_NEARLY_DONE,
	NOR_DONE,
	NOR_TEARS,
	NOR_ANY_TEAR = NOR_TEARS,
};

enum nor_health {
	NOR_GOOD,
	/* Writes and erases change nothing, and say so. */
	NOR_REFUSES,
	/* They change nothing, and report success. */
	NOR_FROZEN,
	/* It erases, but one bit in every 61 bytes cannot be cleared. */
	NOR_WORN,
	NOR_HEALTHS,
};

struct nor_region {
	struct nor *chip;
	uint32_t start;
	uint32_t size;
};

/* Tests read and set the fields directly. */
struct nor {
	uint32_t sector_size;
	uint32_t sector_count;
	uint8_t write_size;
	/* What each byte reads as now, and which of its bits are weak. */
	uint8_t *cells;
	uint8_t *weak;
	/* For each sector: an enum nor_health, and the erases begun. */
	uint8_t *health;
	uint32_t *wear;

	/* This many of the next writes report success and store nothing. */
	uint32_t writes_to_lose;
	/* This many of the next reads fail. */
	uint32_t reads_to_fail;
	/* Weak bits change at every read. */
	bool flicker;
	/* The power has failed: every call returns -EIO and does nothing. */
	bool off;

	/* Writes and erases begun. */
	uint64_t operations;
	uint64_t bytes_read;
	/*
	 * Calls out of range or alignment, and second writes to a unit. Two kinds of second write
	 * are no violation, but a repair: zeroes over a torn write, and the same bytes again.
	 */
	uint32_t violations;
	uint32_t repairs;

	uint64_t random;
	uint64_t cut_at;
	enum nor_tear tear;
	uint8_t *units;
	struct nor_region regions[NOR_REGIONS];
	uint8_t region_count;
};

/* A blank chip. It aborts if there is no memory. */
struct nor *nor_create(uint32_t sector_size, uint32_t sector_count, uint8_t write_size,
		       uint64_t seed);
void nor_destroy(struct nor *chip);

/* Some of its sectors, as the core takes them. A chip has at most NOR_REGIONS. */
struct pqmqtt_flash nor_region(struct nor *chip, uint32_t first_sector, uint32_t sector_count);

/* Gives `to` all the state of `from`, which has the same geometry. Its regions stay its own. */
void nor_copy(struct nor *to, const struct nor *from);

/* Lets `operations` more writes and erases finish, and cuts the power during the next. */
void nor_cut_after(struct nor *chip, uint64_t operations, enum nor_tear tear);

/* Restores the power, and forgets a cut that has not come. */
void nor_power_up(struct nor *chip);

/* Erases sectors from outside, as a programmer would. */
void nor_wipe(struct nor *chip, uint32_t first_sector, uint32_t sector_count);

/* The next number of a seeded sequence (Vigna's SplitMix64). */
uint64_t nor_random(uint64_t *state);

#endif /* TESTS_SUPPORT_NOR_H_ */
