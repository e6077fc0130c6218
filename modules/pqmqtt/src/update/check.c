/* SPDX-License-Identifier: Apache-2.0 */

/* The layout is MCUboot's: a header, the code, protected TLVs and other TLVs, all little-endian. */

#include "check.h"

#include <string.h>

#include <pqcrypto/sha3.h>

#define HEADER_BYTES    32U
#define PROTECTED_MAGIC 0x6908
#define OTHERS_MAGIC    0x6907
/* A TLV's header, and that of a list of them, is two 16-bit numbers. */
#define PAIR_BYTES      4U

#define TLV_ECDSA 0x0022
#define TLV_BOARD 0x50A0
#define TLV_KEYS  0x50A1
#define TLV_MLDSA 0x50A2

#define CONTEXT      "pqmqtt/1/firmware"
#define DIGEST_BYTES 64U
#define DER_MAX      72U
#define SCALAR_BYTES 32U

/* A stretch of the slot. One that was not found is empty. */
struct part {
	uint32_t at;
	uint32_t len;
};

struct layout {
	struct part board;
	struct part keys;
	struct part mldsa;
	struct part ecdsa;
	uint32_t protected_end;
};

/* After a failed read, this and all later ones give zeroes. */
struct reader {
	const struct pqmqtt_flash *slot;
	bool failed;
};

static void fetch(struct reader *reader, uint32_t at, uint8_t *out, size_t len)
{
	reader->failed =
		reader->failed || reader->slot->read(reader->slot->context, at, out, len) != 0;
	if (reader->failed) {
		memset(out, 0, len);
	}
}

static uint32_t little16(const uint8_t *in)
{
	return (uint32_t)in[1] << 8 | in[0];
}

static uint32_t little32(const uint8_t *in)
{
	return little16(in + 2) << 16 | little16(in);
}

/* Notes the TLVs of the list at `at`. Returns its end, or 0 if it does not lie within `size`. */
static uint32_t read_list(struct reader *reader, uint32_t at, uint32_t size, uint32_t magic,
			  struct layout *layout)
{
	uint8_t pair[PAIR_BYTES];

	if (size - at < PAIR_BYTES) {
		return 0;
	}
	fetch(reader, at, pair, sizeof(pair));
	if (little16(pair) != magic || little16(pair + 2) > size - at) {
		return 0;
	}

	const uint32_t end = at + little16(pair + 2);

	for (at += PAIR_BYTES; at + PAIR_BYTES <= end;) {
		fetch(reader, at, pair, sizeof(pair));

		const uint32_t tag = little16(pair);
		const struct part value = {at + PAIR_BYTES, little16(pair + 2)};

		if (magic == OTHERS_MAGIC) {
			layout->ecdsa = tag == TLV_ECDSA ? value : layout->ecdsa;
		} else if (tag == TLV_BOARD) {
			layout->board = value;
		} else if (tag == TLV_KEYS) {
			layout->keys = value;
		} else if (tag == TLV_MLDSA) {
			layout->mldsa = value;
		}
		at = value.at + value.len;
	}
	return at == end ? end : 0;
}

static enum pqmqtt_update_fault read_layout(struct reader *reader, uint32_t size, uint32_t capacity,
					    struct layout *layout, uint32_t *version)
{
	uint8_t header[HEADER_BYTES];

	if (size < sizeof(header)) {
		return PQMQTT_FAULT_MALFORMED;
	}
	fetch(reader, 0, header, sizeof(header));

	const uint32_t protected_len = little16(header + 10);
	const uint64_t code_end = (uint64_t)little16(header + 8) + little32(header + 12);

	*version = PQMQTT_VERSION(header[20], header[21], little16(header + 22));
	if (little32(header) != FIRMWARE_MAGIC || little16(header + 8) < sizeof(header)) {
		return PQMQTT_FAULT_MALFORMED;
	}
	if (code_end + protected_len > capacity) {
		return PQMQTT_FAULT_TOO_LARGE;
	}
	layout->protected_end = (uint32_t)code_end + protected_len;
	if (layout->protected_end > size ||
	    (protected_len > 0 && read_list(reader, (uint32_t)code_end, size, PROTECTED_MAGIC,
					    layout) != layout->protected_end)) {
		return PQMQTT_FAULT_MALFORMED;
	}

	const uint32_t end = read_list(reader, layout->protected_end, size, OTHERS_MAGIC, layout);

	if (end == 0 || end > capacity) {
		return end == 0 ? PQMQTT_FAULT_MALFORMED : PQMQTT_FAULT_TOO_LARGE;
	}
	if (layout->mldsa.len == 0) {
		return layout->ecdsa.len == 0 ? PQMQTT_FAULT_UNSIGNED : PQMQTT_FAULT_NO_MLDSA;
	}
	/* It covers what comes before it, so nothing that is protected may follow. */
	if (layout->mldsa.at + layout->mldsa.len != layout->protected_end) {
		return PQMQTT_FAULT_MALFORMED;
	}
	return layout->ecdsa.len == 0 ? PQMQTT_FAULT_NO_ECDSA : PQMQTT_FAULT_NONE;
}

static void digest(struct reader *reader, uint32_t len, uint8_t *buffer, size_t size,
		   uint8_t out[DIGEST_BYTES])
{
	struct pqc_shake shake;

	pqc_shake256_init(&shake);
	/* Whole blocks are absorbed fastest. */
	size -= size % PQC_SHAKE256_RATE;
	for (uint32_t at = 0; at < len; at += size) {
		const size_t part = len - at < size ? len - at : size;

		fetch(reader, at, buffer, part);
		pqc_shake_absorb(&shake, buffer, part);
	}
	pqc_shake_squeeze(&shake, out, DIGEST_BYTES);
}

/* Leaves the keys at the start of the scratch. */
static enum pqmqtt_update_fault check_mldsa(struct reader *reader, const struct layout *layout,
					    const uint8_t *fingerprint, uint8_t *scratch,
					    size_t scratch_size)
{
	uint8_t hash[DIGEST_BYTES];
	const struct pqc_mldsa_message message = {hash, sizeof(hash), (const uint8_t *)CONTEXT,
						  sizeof(CONTEXT) - 1};

	if (layout->keys.len <= PQMQTT_P256_KEY_BYTES || layout->keys.len > scratch_size) {
		return PQMQTT_FAULT_OTHER_KEYS;
	}
	fetch(reader, layout->keys.at, scratch, layout->keys.len);
	pqc_sha3_256(hash, scratch, layout->keys.len);

	const enum pqc_mldsa_set set = (enum pqc_mldsa_set)scratch[PQMQTT_P256_KEY_BYTES];
	const size_t signature_len = PQC_MLDSA_SIG_BYTES(set);

	if (memcmp(hash, fingerprint, PQMQTT_FINGERPRINT_BYTES) != 0 ||
	    layout->keys.len + signature_len != PQMQTT_CHECK_BYTES(set) ||
	    scratch_size < PQMQTT_CHECK_BYTES(set)) {
		return PQMQTT_FAULT_OTHER_KEYS;
	}
	if (layout->mldsa.len != signature_len) {
		return PQMQTT_FAULT_BAD_MLDSA;
	}

	uint8_t *signature = scratch + layout->keys.len;

	digest(reader, layout->mldsa.at, signature, signature_len, hash);
	fetch(reader, layout->mldsa.at, signature, signature_len);
	return pqc_mldsa_verify(set, scratch + PQMQTT_P256_KEY_BYTES + 1, &message, signature,
				signature_len) == 0
		       ? PQMQTT_FAULT_NONE
		       : PQMQTT_FAULT_BAD_MLDSA;
}

static bool is_for(struct reader *reader, struct part named, const char *board)
{
	uint8_t name[PQMQTT_BOARD_MAX];

	if (named.len != strlen(board) || named.len > sizeof(name)) {
		return false;
	}
	fetch(reader, named.at, name, named.len);
	return memcmp(name, board, named.len) == 0;
}

/* From DER's SEQUENCE of two INTEGERs. */
static bool read_ecdsa(struct reader *reader, struct part part, uint8_t out[2 * SCALAR_BYTES])
{
	uint8_t der[DER_MAX];
	size_t at = 2;

	if (part.len < at || part.len > sizeof(der)) {
		return false;
	}
	fetch(reader, part.at, der, part.len);
	memset(out, 0, 2 * SCALAR_BYTES);
	for (size_t scalar = 1; scalar <= 2; scalar++) {
		if (at + 2 > part.len || der[at] != 0x02 || der[at + 1] > part.len - at - 2) {
			return false;
		}

		size_t len = der[at + 1];

		at += 2 + len;
		len -= len > 0 && der[at - len] == 0;
		if (len > SCALAR_BYTES) {
			return false;
		}
		memcpy(out + scalar * SCALAR_BYTES - len, der + at - len, len);
	}
	return der[0] == 0x30 && der[1] == at - 2 && at == part.len;
}

enum pqmqtt_update_fault pqmqtt_firmware_check(const struct pqmqtt_firmware *firmware,
					       uint32_t size, uint8_t *scratch, size_t scratch_size,
					       struct pqmqtt_firmware_facts *facts)
{
	struct reader reader = {&firmware->spare, false};
	struct layout layout = {0};
	enum pqmqtt_update_fault fault =
		read_layout(&reader, size, firmware->capacity, &layout, &facts->version);

	if (fault == PQMQTT_FAULT_NONE) {
		fault = check_mldsa(&reader, &layout, firmware->fingerprint, scratch, scratch_size);
	}
	if (fault == PQMQTT_FAULT_NONE) {
		facts->ecdsa.len = layout.protected_end;
		memcpy(facts->ecdsa.key, scratch, sizeof(facts->ecdsa.key));
		if (!is_for(&reader, layout.board, firmware->board)) {
			fault = PQMQTT_FAULT_OTHER_BOARD;
		} else if (!read_ecdsa(&reader, layout.ecdsa, facts->ecdsa.signature)) {
			fault = PQMQTT_FAULT_BAD_ECDSA;
		}
	}
	return reader.failed ? PQMQTT_FAULT_FLASH : fault;
}

bool pqmqtt_firmware_is_there(const struct pqmqtt_flash *slot)
{
	struct reader reader = {slot, false};
	uint8_t magic[4];

	fetch(&reader, 0, magic, sizeof(magic));
	return little32(magic) == FIRMWARE_MAGIC;
}
