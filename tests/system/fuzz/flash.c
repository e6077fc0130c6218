/* SPDX-License-Identifier: Apache-2.0 */

#include "flash.h"

#include "crc32.h"
#include "units.h"

#define HEADER       0x03
#define RAW          0xA1
#define DAMAGE       0xA2
#define MISPLACED    0xA3
#define HEADER_BYTES 18U

static uint8_t *locate(struct flash *flash, uint32_t offset, size_t len)
{
	CHECK(offset + len <= flash->driver.sector_count * FLASH_SECTOR);
	return flash->bytes + offset;
}

static int read_bytes(void *context, uint32_t offset, void *data, size_t len)
{
	struct flash *flash = context;

	memcpy(data, locate(flash, offset, len), len);
	return flash->failing_read > 0 && --flash->failing_read == 0 ? -EIO : 0;
}

static int write_bytes(void *context, uint32_t offset, const void *data, size_t len)
{
	struct flash *flash = context;
	uint8_t *at = locate(flash, offset, len);

	CHECK((offset | len) % flash->driver.write_size == 0);
	if (at[0] == 0xFF && memcmp(at, at + 1, len - 1) == 0) {
		memcpy(at, data, len);
		flash->changes++;
	} else if (memcmp(at, data, len) != 0) {
		/* A header that is written again may find its padding damaged. */
		for (const uint8_t *byte = data; len > 0; len--, byte++, at++) {
			CHECK((*at & *byte) == *at);
		}
	}
	return 0;
}

static int erase_sector(void *context, uint32_t offset)
{
	struct flash *flash = context;

	CHECK(offset % FLASH_SECTOR == 0);
	memset(locate(flash, offset, FLASH_SECTOR), 0xFF, FLASH_SECTOR);
	flash->changes++;
	return 0;
}

void flash_init(struct flash *flash, uint32_t sectors, uint8_t write_size)
{
	flash->driver = (struct pqmqtt_flash){read_bytes,   write_bytes, erase_sector, flash,
					      FLASH_SECTOR, sectors,     write_size};
	flash->changes = 0;
	flash->failing_read = 0;
	memset(flash->bytes, 0xFF, sizeof(flash->bytes));
}

/* Where the next part goes. */
struct pen {
	uint8_t *sector;
	uint32_t sequence;
	size_t offset;
	size_t unit;
};

/* What does not fit the sector is cut off. */
static void put(struct pen *pen, const uint8_t *data, size_t len)
{
	len = LESSER(len, FLASH_SECTOR - pen->offset);
	memcpy(pen->sector + pen->offset, data, len);
	pen->offset = (pen->offset + len + pen->unit - 1) & ~(pen->unit - 1);
}

static void put_record(struct pen *pen, struct pqmqtt_tlv part, const uint8_t *header)
{
	uint8_t bytes[8 + TLV_HEADER + FLASH_SECTOR + 4];
	const size_t len = LESSER(part.value.len, FLASH_SECTOR);
	uint8_t *record = put32(put32(bytes, pen->offset == 0 ? 0 : pen->sequence), pen->offset);
	uint8_t *end = put_bytes(put_header(record, part.tag, len), part.value.data, len);

	for (size_t i = 0; header != NULL && i < LESSER(len, HEADER_BYTES); i++) {
		record[TLV_HEADER + i] ^= header[i];
	}
	end = put32(end, pqmqtt_crc32(0, bytes, (size_t)(end - bytes)));
	put(pen, record, (size_t)(end - record));
}

struct pqmqtt_span flash_fill(struct flash *flash, const char magic[4], uint32_t least_sectors,
			      struct pqmqtt_span input)
{
	static const uint8_t units[] = {1, 4, 16, 32};
	const uint8_t geometry = take_byte(&input);
	const uint32_t sectors = least_sectors + (geometry >> 2 & 1);
	struct pen pen = {flash->bytes, sectors, 0, units[geometry % COUNT(units)]};
	uint8_t header[HEADER_BYTES];
	struct pqmqtt_tlv part;

	flash_init(flash, sectors, pen.unit);
	flash->failing_read = take_byte(&input);
	put8(put32(put32(put32(put8(put_bytes(header, magic, 4), 1), 0), FLASH_SECTOR), sectors),
	     pen.unit);

	for (struct pqmqtt_span rest = input; take_part(&rest, &part);) {
		if (part.tag == HEADER || part.tag == MISPLACED) {
			pen.sequence = part.value.len >= 9 ? get32(part.value.data + 5) : 0;
			pen.sector = flash->bytes +
				     (pen.sequence + (part.tag != HEADER)) % sectors * FLASH_SECTOR;
			pen.offset = 0;
			put_record(&pen, (struct pqmqtt_tlv){HEADER, part.value}, header);
		} else if (part.tag == RAW) {
			put(&pen, part.value.data, part.value.len);
		} else if (part.tag != DAMAGE) {
			put_record(&pen, part, NULL);
		} else if (part.value.len >= 3) {
			flash->bytes[get16(part.value.data) % sizeof(flash->bytes)] ^=
				part.value.data[2];
		}
	}
	return input;
}

bool flash_was_given(struct pqmqtt_span parts, uint8_t tag, size_t offset, struct pqmqtt_span bytes)
{
	struct pqmqtt_tlv part;

	while (take_part(&parts, &part)) {
		if ((part.tag == MISPLACED ? HEADER : part.tag) == tag &&
		    part.value.len >= offset + bytes.len &&
		    memcmp(part.value.data + offset, bytes.data, bytes.len) == 0) {
			return true;
		}
	}
	return false;
}
