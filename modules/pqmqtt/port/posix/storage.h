/* SPDX-License-Identifier: Apache-2.0 */

/* One file that stands for the device's flash: the state, the settings, and then the outbox. */

#ifndef PQMQTT_POSIX_STORAGE_H_
#define PQMQTT_POSIX_STORAGE_H_

#include <pqmqtt/platform.h>

#define STORAGE_SECTOR           4096U
#define STORAGE_STATE_SECTORS    4U
#define STORAGE_SETTINGS_SECTORS 4U

struct storage_region {
	int file;
	uint32_t start;
};

struct storage {
	struct storage_region state;
	struct storage_region settings;
	struct storage_region outbox;
	uint32_t outbox_sectors;
};

/*
 * Opens and locks the file, and fills in the platform's regions. A new file gets an outbox of
 * `outbox_sectors`; an old one keeps its size. On failure it says why, and returns false.
 */
bool storage_open(struct storage *storage, const char *path, uint32_t outbox_sectors,
		  struct pqmqtt_platform *platform);

/* Whether the file has been deleted or replaced, so that no later run would find its samples. */
bool storage_is_gone(const struct storage *storage);

void storage_close(struct storage *storage);

#endif /* PQMQTT_POSIX_STORAGE_H_ */
