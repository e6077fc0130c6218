/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Runs the chip for tools/emulators/vpico/src/avr/board.ts, or for a test. Each line in or out is a
 * word and numbers, and the answer to `run` ends with `end`.
 *
 * Usage: avr-board FLASH STACK_FLOOR RAM_END SEED [FILE.hex ...]
 */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sim_hex.h>

#include "chip.h"

static _Noreturn void fail(const char *name, const char *problem)
{
	printf("error %s %s\n", name, problem);
	exit(EXIT_FAILURE);
}

static uint8_t *map_flash(const char *path)
{
	const int file = open(path, O_RDWR | O_CREAT, 0600);
	const off_t size = lseek(file, 0, SEEK_END);

	if ((size != 0 && size != FLASH_BYTES) || ftruncate(file, FLASH_BYTES) != 0) {
		fail(path, "cannot be this chip's flash: name a new file");
	}

	uint8_t *flash = mmap(NULL, FLASH_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (flash == MAP_FAILED) {
		fail(path, "cannot be mapped: put it on a local disk");
	}
	if (size == 0) {
		memset(flash, 0xFF, FLASH_BYTES);
	}
	return flash;
}

static void install(uint8_t *flash, const char *path)
{
	ihex_chunk_p chunks;
	const int count = read_ihex_chunks(path, &chunks);

	if (count <= 0) {
		fail(path,
		     "is no Intel HEX file: give the program's, or one from `pqmqtt provision`");
	}
	for (int i = 0; i < count; i++) {
		if ((uint64_t)chunks[i].baseaddr + chunks[i].size > FLASH_BYTES) {
			fail(path, "lies outside the flash: make it for the AVR");
		}
		memcpy(flash + chunks[i].baseaddr, chunks[i].data, chunks[i].size);
	}
}

static void obey(char *line)
{
	char *rest = line + strcspn(line, " \n");

	*rest++ = '\0';

	const uint64_t first = strtoull(rest, &rest, 10);
	const uint64_t second = strtoull(rest, NULL, 10);

	if (strcmp(line, "run") == 0) {
		chip_run(first, second);
		fflush(stdout);
	} else if (strcmp(line, "receive") == 0) {
		chip_receive(first, (uint8_t)second);
	} else if (strcmp(line, "reset") == 0) {
		chip_reset(first != 0);
	} else if (strcmp(line, "noise") == 0) {
		chip_set_noise(first != 0);
	} else if (strcmp(line, "jam") == 0) {
		chip_jam();
	} else {
		fail(line, "is no command");
	}
}

int main(int argc, char **argv)
{
	char line[80];

	if (argc < 5) {
		fail("usage:", "avr-board FLASH STACK_FLOOR RAM_END SEED [FILE.hex ...]");
	}

	uint8_t *flash = map_flash(argv[1]);

	for (int i = 5; i < argc; i++) {
		install(flash, argv[i]);
	}
	if (!chip_open(flash, (uint16_t)strtoul(argv[2], NULL, 0),
		       (uint16_t)strtoul(argv[3], NULL, 0),
		       (unsigned int)strtoul(argv[4], NULL, 0))) {
		fail("simavr", "has no ATmega1284P: install version 1.6 or later");
	}
	while (fgets(line, sizeof(line), stdin) != NULL) {
		obey(line);
	}
	return 0;
}
