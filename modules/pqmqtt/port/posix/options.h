/* SPDX-License-Identifier: Apache-2.0 */

/* The command line. */

#ifndef PQMQTT_POSIX_OPTIONS_H_
#define PQMQTT_POSIX_OPTIONS_H_

#include <stdbool.h>
#include <stdint.h>

struct options {
	const char *image;
	const char *storage;
	/* Only in a build for measurements. */
	const char *signing;
	uint32_t outbox_sectors;
	/* UINT64_MAX: no limit. */
	uint64_t count;
	uint64_t wait_us;
	bool wait_given;
	bool simulate;
	bool json;
	bool public_keys;
};

/* Exits after --help, and with status 2 after wrong usage. */
struct options options_parse(int argc, char **argv);

#endif /* PQMQTT_POSIX_OPTIONS_H_ */
