/* SPDX-License-Identifier: Apache-2.0 */

/* One outbox on modelled flash, for unit tests. Its samples are all of boot 1, and of one size. */

#ifndef TESTS_FAULTS_SHELF_H_
#define TESTS_FAULTS_SHELF_H_

#include <errno.h>

#include "outbox.h"
#include "support/nor.h"
#include "support/unit.h"

#define SECTOR     1024U
#define SECTORS    8U
#define SAMPLE_TLV 55U
/* After a header of 53 bytes, records of 59. */
#define A_SECTOR   16U

static struct nor *chip;
static struct pqmqtt_flash flash;
static struct pqmqtt_outbox outbox;
static uint32_t next_count;

static inline void remount(void)
{
	nor_power_up(chip);
	assert_int_equal(pqmqtt_outbox_mount(&outbox, &flash, outbox.refuse_when_full), 0);
	assert_int_equal(chip->violations, 0);
}

static inline void make_outbox(bool refuse_when_full)
{
	if (chip != NULL) {
		nor_destroy(chip);
	}
	chip = nor_create(SECTOR, SECTORS, 1, 1);
	flash = nor_region(chip, 0, SECTORS);
	outbox.refuse_when_full = refuse_when_full;
	next_count = 0;
	remount();
}

static inline int append(void)
{
	static const uint8_t readings[SAMPLE_TLV - TLV_HEADER - SAMPLE_HEADER];
	const int ret = pqmqtt_outbox_append(&outbox, (struct pqmqtt_sample_id){1, next_count}, 0,
					     (struct pqmqtt_span){readings, sizeof(readings)});

	next_count += ret == 0 || ret == -EIO;
	return ret;
}

static inline void append_many(uint32_t samples)
{
	while (samples-- > 0) {
		assert_int_equal(append(), 0);
	}
}

static inline uint32_t backlog(void)
{
	return pqmqtt_outbox_after(&outbox, outbox.tail);
}

#endif /* TESTS_FAULTS_SHELF_H_ */
