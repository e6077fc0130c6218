/* SPDX-License-Identifier: Apache-2.0 */

/* The model must be as hostile as it claims, or the suites that rest on it prove nothing. */

#include <errno.h>
#include <string.h>

#include "support/nor.h"
#include "support/unit.h"

#define SIZE 256U

static const uint8_t zeroes[SIZE];
static struct nor *chip;
static struct pqmqtt_flash flash;

static void make(uint8_t write_size, uint64_t seed)
{
	if (chip != NULL) {
		nor_destroy(chip);
	}
	chip = nor_create(SIZE, 2, write_size, seed);
	flash = nor_region(chip, 0, 2);
}

static int write_byte(uint32_t offset, uint8_t byte)
{
	return flash.write(flash.context, offset, &byte, 1);
}

static unsigned int clear_bits(void)
{
	uint8_t bytes[SIZE];
	unsigned int clear = 0;

	assert_int_equal(flash.read(flash.context, 0, bytes, SIZE), 0);
	for (uint32_t i = 0; i < SIZE; i++) {
		clear += 8 - __builtin_popcount(bytes[i]);
	}
	return clear;
}

TEST(a_write_only_clears_bits_and_a_second_one_is_flagged)
{
	make(1, 1);
	assert_int_equal(write_byte(0, 0xF0), 0);
	assert_int_equal(write_byte(0, 0xF0), 0);
	assert_int_equal(chip->violations, 0);
	assert_int_equal(chip->repairs, 1);
	assert_int_equal(write_byte(0, 0x3C), 0);
	assert_int_equal(chip->cells[0], 0x30);
	assert_int_equal(chip->violations, 1);

	assert_int_equal(flash.erase(flash.context, 0), 0);
	assert_int_equal(clear_bits(), 0);
	assert_int_equal(write_byte(0, 0x3C), 0);
	assert_int_equal(chip->violations, 1);
	assert_int_equal(chip->wear[0], 1);
	assert_int_equal(chip->wear[1], 0);
}

TEST(calls_out_of_range_or_alignment_are_flagged)
{
	make(8, 1);
	assert_int_equal(flash.write(flash.context, 4, zeroes, 8), -EIO);
	assert_int_equal(flash.write(flash.context, 8, zeroes, 4), -EIO);
	assert_int_equal(flash.write(flash.context, 2 * SIZE - 8, zeroes, 16), -EIO);
	assert_int_equal(flash.erase(flash.context, 8), -EIO);
	assert_int_equal(chip->violations, 4);
	assert_int_equal(clear_bits(), 0);
}

TEST(each_tear_of_a_write_or_an_erase_reads_as_its_name_says)
{
	for (int i = 0; i < 2 * NOR_TEARS; i++) {
		const enum nor_tear tear = i / 2;
		const bool erase = i % 2;
		unsigned int least = 8 * SIZE;
		unsigned int most = 0;

		make(1, 7);
		assert_int_equal(erase ? flash.write(flash.context, 0, zeroes, SIZE) : 0, 0);
		nor_cut_after(chip, 1, tear);
		assert_int_equal(write_byte(SIZE, 0), 0);
		assert_int_equal(erase ? flash.erase(flash.context, 0)
				       : flash.write(flash.context, 0, zeroes, SIZE),
				 -EIO);
		assert_int_equal(write_byte(SIZE + 1, 0), -EIO);
		assert_int_equal(chip->cells[SIZE + 1], 0xFF);
		for (int boot = 0; boot < 30; boot++) {
			nor_power_up(chip);

			const unsigned int moved = erase ? 8 * SIZE - clear_bits() : clear_bits();

			least = moved < least ? moved : least;
			most = moved > most ? moved : most;
		}
		assert_int_equal(least == 0, tear == NOR_UNTOUCHED || tear == NOR_BARELY_BEGUN);
		assert_int_equal(most == 8 * SIZE, tear == NOR_DONE || tear == NOR_NEARLY_DONE);
		assert_int_equal(least == most, tear == NOR_UNTOUCHED || tear == NOR_DONE);
	}
}

TEST(zeroes_make_weak_bits_firm)
{
	make(1, 1);
	chip->flicker = true;
	nor_cut_after(chip, 0, NOR_BARELY_BEGUN);
	assert_int_equal(flash.write(flash.context, 0, zeroes, SIZE), -EIO);
	nor_power_up(chip);
	assert_int_equal(flash.write(flash.context, 0, zeroes, SIZE), 0);
	for (int i = 0; i < 30; i++) {
		assert_int_equal(clear_bits(), 8 * SIZE);
	}
	assert_int_equal(chip->violations, 0);
}

TEST(lost_writes_and_bad_sectors_store_less_than_they_were_given)
{
	make(1, 1);
	chip->writes_to_lose = 1;
	assert_int_equal(write_byte(0, 0), 0);
	chip->health[0] = NOR_FROZEN;
	assert_int_equal(write_byte(0, 0), 0);
	chip->health[0] = NOR_REFUSES;
	assert_int_equal(write_byte(0, 0), -EIO);
	assert_int_equal(clear_bits(), 0);
	chip->health[0] = NOR_WORN;
	assert_int_equal(flash.write(flash.context, 0, zeroes, SIZE), 0);
	assert_int_equal(clear_bits(), 8 * SIZE - 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_write_only_clears_bits_and_a_second_one_is_flagged),
		cmocka_unit_test(calls_out_of_range_or_alignment_are_flagged),
		cmocka_unit_test(each_tear_of_a_write_or_an_erase_reads_as_its_name_says),
		cmocka_unit_test(zeroes_make_weak_bits_firm),
		cmocka_unit_test(lost_writes_and_bad_sectors_store_less_than_they_were_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
