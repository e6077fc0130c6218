/* SPDX-License-Identifier: Apache-2.0 */

#include "storage.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host.h"

/* The first sector holds only this, so that no other file is taken for blank flash and erased. */
static const char label[] = "pqmqtt storage 1\n";

#define STATE_START    STORAGE_SECTOR
#define SETTINGS_START (STATE_START + STORAGE_STATE_SECTORS * STORAGE_SECTOR)
#define OUTBOX_START   (SETTINGS_START + STORAGE_SETTINGS_SECTORS * STORAGE_SECTOR)

static int region_read(void *context, uint32_t offset, void *data, size_t len)
{
	const struct storage_region *region = context;

	return pread(region->file, data, len, (off_t)region->start + offset) == (ssize_t)len ? 0
											     : -EIO;
}

static int region_write(void *context, uint32_t offset, const void *data, size_t len)
{
	const struct storage_region *region = context;

	return pwrite(region->file, data, len, (off_t)region->start + offset) == (ssize_t)len &&
			       fdatasync(region->file) == 0
		       ? 0
		       : -EIO;
}

static int region_erase(void *context, uint32_t offset)
{
	uint8_t blank[STORAGE_SECTOR];

	memset(blank, 0xFF, sizeof(blank));
	return region_write(context, offset, blank, sizeof(blank));
}

static bool fill(int file, uint32_t sectors)
{
	uint8_t blank[STORAGE_SECTOR];

	memset(blank, 0xFF, sizeof(blank));
	for (uint32_t i = 0; i < sectors; i++) {
		if (write(file, blank, sizeof(blank)) != sizeof(blank)) {
			errno = errno != 0 ? errno : ENOSPC;
			return false;
		}
	}
	return pwrite(file, label, strlen(label), 0) == (ssize_t)strlen(label) && fsync(file) == 0;
}

/* The file appears whole or not at all, and never replaces another. On failure errno says why. */
static bool create(const char *path, uint32_t sectors)
{
	char draft[PATH_MAX];

	if (snprintf(draft, sizeof(draft), "%s.XXXXXX", path) >= (int)sizeof(draft)) {
		errno = ENAMETOOLONG;
		return false;
	}
	errno = 0;

	const int file = mkstemp(draft);

	if (file < 0) {
		return false;
	}

	bool made = fill(file, sectors) && (link(draft, path) == 0 || errno == EEXIST);
	const int cause = errno;

	close(file);
	unlink(draft);
	if (!made) {
		errno = cause;
		return false;
	}

	const int folder = open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0) {
		return false;
	}
	made = fsync(folder) == 0;
	close(folder);
	return made;
}

static bool is_storage(int file, off_t size)
{
	char found[sizeof(label)] = "";

	return size % STORAGE_SECTOR == 0 && size >= OUTBOX_START + 3 * STORAGE_SECTOR &&
	       size <= INT32_MAX && pread(file, found, strlen(label), 0) > 0 &&
	       strcmp(found, label) == 0;
}

static struct pqmqtt_flash as_flash(struct storage_region *region, uint32_t sectors)
{
	return (struct pqmqtt_flash){
		region_read, region_write, region_erase, region, STORAGE_SECTOR, sectors, 1};
}

bool storage_open(struct storage *storage, const char *path, uint32_t outbox_sectors,
		  struct pqmqtt_platform *platform)
{
	int file = open(path, O_RDWR | O_CLOEXEC);
	struct stat facts;

	if (file < 0 && errno == ENOENT &&
	    create(path, OUTBOX_START / STORAGE_SECTOR + outbox_sectors)) {
		file = open(path, O_RDWR | O_CLOEXEC);
	}
	if (file < 0) {
		say("cannot open %s (%s): give --storage a file that can be written", path,
		    strerror(errno));
		return false;
	}
	if (flock(file, LOCK_EX | LOCK_NB) != 0) {
		say("another publisher is using %s: stop it first", path);
	} else if (fstat(file, &facts) != 0 || !is_storage(file, facts.st_size)) {
		say("%s is not a storage file of this version, or is cut: give --storage another",
		    path);
	} else {
		*storage =
			(struct storage){{file, STATE_START},
					 {file, SETTINGS_START},
					 {file, OUTBOX_START},
					 (uint32_t)(facts.st_size - OUTBOX_START) / STORAGE_SECTOR};
		platform->settings = as_flash(&storage->settings, STORAGE_SETTINGS_SECTORS);
		platform->state = as_flash(&storage->state, STORAGE_STATE_SECTORS);
		platform->outbox = as_flash(&storage->outbox, storage->outbox_sectors);
		return true;
	}
	close(file);
	return false;
}

bool storage_is_gone(const struct storage *storage)
{
	struct stat facts;

	return fstat(storage->state.file, &facts) == 0 && facts.st_nlink == 0;
}

void storage_close(struct storage *storage)
{
	close(storage->state.file);
}
