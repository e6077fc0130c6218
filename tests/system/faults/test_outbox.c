/* SPDX-License-Identifier: Apache-2.0 */

#include "shelf.h"

#define CAPACITY ((SECTORS - 1) * A_SECTOR)

static void deliver_all(void)
{
	pqmqtt_outbox_release(&outbox, outbox.end);
}

static void assert_holds(uint32_t first, uint32_t samples)
{
	struct pqmqtt_cursor cursor = outbox.tail;
	struct pqmqtt_sample_id id;

	assert_int_equal(backlog(), samples);
	for (uint32_t i = 0; i < samples; i++) {
		assert_int_equal(pqmqtt_outbox_read(&outbox, &cursor, &id, NULL, 0), SAMPLE_TLV);
		assert_int_equal(id.count, first + i);
	}
	assert_int_equal(pqmqtt_outbox_read(&outbox, &cursor, &id, NULL, 0), 0);
}

static void erase_if_wanted(void)
{
	if (pqmqtt_outbox_wants_erase(&outbox)) {
		assert_int_equal(pqmqtt_outbox_erase_ahead(&outbox), 0);
	}
}

TEST(a_full_outbox_drops_its_oldest_sector_and_remembers_the_gap)
{
	make_outbox(false);
	append_many(CAPACITY);
	assert_int_equal(outbox.gap.dropped, 0);
	append_many(1);

	const struct pqmqtt_gap early = outbox.gap;

	assert_int_equal(early.dropped, A_SECTOR);
	append_many(A_SECTOR);
	assert_int_equal(outbox.overflowed, 2 * A_SECTOR);
	remount();
	assert_holds(2 * A_SECTOR, CAPACITY - A_SECTOR + 1);

	const struct pqmqtt_gap grown = {{1, 0}, {1, 2 * A_SECTOR - 1}, 2 * A_SECTOR};

	pqmqtt_outbox_close_gap(&outbox, &early);
	assert_memory_equal(&outbox.gap, &grown, sizeof(grown));
	pqmqtt_outbox_close_gap(&outbox, &grown);
	pqmqtt_outbox_checkpoint(&outbox);
	remount();
	assert_int_equal(outbox.gap.dropped, 0);
}

TEST(an_outbox_that_refuses_keeps_all_and_takes_more_once_drained)
{
	make_outbox(true);
	append_many(CAPACITY);

	const uint64_t operations = chip->operations;

	assert_int_equal(append(), -ENOSPC);
	assert_int_equal(chip->operations, operations);
	assert_holds(0, CAPACITY);
	deliver_all();
	append_many(CAPACITY);
	assert_holds(CAPACITY, CAPACITY);
}

TEST(a_sample_whose_write_was_tried_is_never_said_to_be_refused)
{
	make_outbox(true);
	append_many(CAPACITY - 1);
	chip->reads_to_fail = 1;
	assert_int_equal(append(), -EIO);
	remount();
	assert_holds(0, CAPACITY);
}

TEST(a_sample_too_large_for_a_sector_is_refused)
{
	static const uint8_t readings[SECTOR];

	make_outbox(false);
	assert_int_equal(pqmqtt_outbox_append(&outbox, (struct pqmqtt_sample_id){1, 0}, 0,
					      (struct pqmqtt_span){readings, SECTOR - 80}),
			 -EMSGSIZE);
	assert_int_equal(chip->operations, 0);
}

TEST(wear_is_level_and_erasing_ahead_spares_the_samples_the_wait)
{
	make_outbox(false);
	append_many(1);
	for (uint32_t i = 0; i < 10 * SECTORS * A_SECTOR; i++) {
		const uint64_t operations = chip->operations;
		const uint32_t head = outbox.ring.head;

		append_many(1);
		assert_int_equal(chip->operations - operations, 1 + outbox.ring.head - head);
		deliver_all();
		erase_if_wanted();
	}
	for (uint32_t sector = 0; sector < SECTORS; sector++) {
		assert_in_range(chip->wear[sector], 10, 11);
	}
}

TEST(resets_alone_cost_no_flash)
{
	make_outbox(false);
	append_many(A_SECTOR);
	deliver_all();
	pqmqtt_outbox_checkpoint(&outbox);
	append_many(A_SECTOR);
	deliver_all();
	pqmqtt_outbox_checkpoint(&outbox);
	append_many(A_SECTOR - 4);

	const uint64_t operations = chip->operations;

	for (int i = 0; i < 10; i++) {
		remount();
		erase_if_wanted();
		pqmqtt_outbox_checkpoint(&outbox);
	}
	assert_int_equal(chip->operations, operations);
	assert_holds(2 * A_SECTOR, A_SECTOR - 4);
}

TEST(a_write_that_stores_nothing_is_made_again_and_drops_nothing)
{
	make_outbox(false);
	append_many(CAPACITY - 4);
	chip->writes_to_lose = 1;
	append_many(1);
	assert_int_equal(outbox.ring.errors, 1);
	remount();
	assert_holds(0, CAPACITY - 3);
}

TEST(a_run_of_bad_sectors_is_passed_over)
{
	for (int health = NOR_REFUSES; health < NOR_HEALTHS; health++) {
		uint32_t failed = 0;

		make_outbox(false);
		memset(chip->health + 2, health, 4);
		for (uint32_t i = 0; i < 20 * A_SECTOR; i++) {
			if (append() != 0) {
				failed++;
				continue;
			}
			assert_holds(next_count - 1, 1);
			deliver_all();
		}
		assert_in_range(failed, 1, 2 * A_SECTOR);
		assert_int_equal(outbox.gap.dropped, 0);
	}
}

TEST(flash_that_has_stopped_working_does_not_push_the_backlog_out)
{
	make_outbox(false);
	append_many(CAPACITY - 4);
	memset(chip->health, NOR_FROZEN, SECTORS);
	for (int i = 0; i < 100; i++) {
		assert_int_equal(append(), -EIO);
	}
	assert_holds(0, CAPACITY - 4);
	memset(chip->health, NOR_GOOD, SECTORS);
	append_many(1);
	assert_int_equal(outbox.gap.dropped, 0);
}

TEST(damage_takes_only_the_record_that_it_touches)
{
	for (uint32_t at = 0; at < SAMPLE_TLV + 4; at++) {
		make_outbox(false);
		append_many(2 * A_SECTOR);
		/* A kind of 0xFF looks like the end of the sector's records. */
		chip->cells[SECTOR + 53 + at] ^= at == 0 ? 0xFE : 0x10;
		remount();
		assert_holds(1, 2 * A_SECTOR - 1);
	}
}

TEST(another_geometry_is_left_untouched)
{
	make_outbox(false);
	append_many(1);

	const uint64_t operations = chip->operations;

	flash.sector_count--;
	assert_int_equal(pqmqtt_outbox_mount(&outbox, &flash, false), -ENOTSUP);
	flash.sector_count = 2;
	assert_int_equal(pqmqtt_outbox_mount(&outbox, &flash, false), -EINVAL);
	assert_int_equal(chip->operations, operations);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_outbox_drops_its_oldest_sector_and_remembers_the_gap),
		cmocka_unit_test(an_outbox_that_refuses_keeps_all_and_takes_more_once_drained),
		cmocka_unit_test(a_sample_whose_write_was_tried_is_never_said_to_be_refused),
		cmocka_unit_test(a_sample_too_large_for_a_sector_is_refused),
		cmocka_unit_test(wear_is_level_and_erasing_ahead_spares_the_samples_the_wait),
		cmocka_unit_test(resets_alone_cost_no_flash),
		cmocka_unit_test(a_write_that_stores_nothing_is_made_again_and_drops_nothing),
		cmocka_unit_test(a_run_of_bad_sectors_is_passed_over),
		cmocka_unit_test(flash_that_has_stopped_working_does_not_push_the_backlog_out),
		cmocka_unit_test(damage_takes_only_the_record_that_it_touches),
		cmocka_unit_test(another_geometry_is_left_untouched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
