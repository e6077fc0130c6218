/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Streamed ML-KEM on whole buffers, for streamed.py. A piece that goes past the length of its
 * buffer is -ENOSPC, so a short buffer makes a callback fail.
 */

#include <errno.h>
#include <string.h>

#include <pqcrypto/mlkem_stream.h>

struct buffer {
	uint8_t *bytes;
	size_t len;
};

struct cursor {
	const struct buffer *buffer;
	size_t at;
};

static int write_next(void *context, const uint8_t *piece, size_t len)
{
	struct cursor *cursor = context;

	if (len > PQC_MLKEM_PIECE_BYTES || cursor->at + len > cursor->buffer->len) {
		return -ENOSPC;
	}
	memcpy(&cursor->buffer->bytes[cursor->at], piece, len);
	cursor->at += len;
	return 0;
}

static int read_anywhere(void *context, size_t offset, uint8_t *piece, size_t len)
{
	const struct buffer *buffer = context;

	if (len > PQC_MLKEM_PIECE_BYTES || offset + len > buffer->len) {
		return -ENOSPC;
	}
	memcpy(piece, &buffer->bytes[offset], len);
	return 0;
}

/* As a network does, it cannot go back or skip. */
static int read_next(void *context, size_t offset, uint8_t *piece, size_t len)
{
	struct cursor *cursor = context;

	if (offset != cursor->at) {
		return -EAGAIN;
	}
	cursor->at += len;
	return read_anywhere((void *)cursor->buffer, offset, piece, len);
}

int buffered_keygen(enum pqc_mlkem_set set, const struct buffer *ek, uint8_t *ek_hash,
		    const uint8_t *seed)
{
	const struct pqc_mlkem_sink sink = {write_next, &(struct cursor){ek, 0}};

	return pqc_mlkem_stream_keygen(set, &sink, ek_hash, seed);
}

int buffered_check_ek(enum pqc_mlkem_set set, uint8_t *ek_hash, struct buffer *ek)
{
	const struct pqc_mlkem_source source = {read_anywhere, ek};

	return pqc_mlkem_stream_check_ek(set, ek_hash, &source);
}

int buffered_encaps(enum pqc_mlkem_set set, const struct buffer *ct, uint8_t *secret,
		    struct buffer *ek, const uint8_t *ek_hash, const uint8_t *m)
{
	const struct pqc_mlkem_sink sink = {write_next, &(struct cursor){ct, 0}};
	const struct pqc_mlkem_source source = {read_anywhere, ek};

	return pqc_mlkem_stream_encaps(set, &sink, secret, &source, ek_hash, m);
}

int buffered_decaps(enum pqc_mlkem_set set, uint8_t *secret, const struct buffer *ct,
		    const uint8_t *seed, const uint8_t *ek_hash)
{
	const struct pqc_mlkem_source source = {read_next, &(struct cursor){ct, 0}};

	return pqc_mlkem_stream_decaps(set, secret, &source, seed, ek_hash);
}
