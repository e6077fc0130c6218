/* SPDX-License-Identifier: Apache-2.0 */

/** @file Prints the public keys as PEM. The device keeps only seeds, so it derives them again. */

#include "shell.h"

#include "../buffers.h"

#include <string.h>

#include <zephyr/sys/base64.h>
#include <zephyr/sys/byteorder.h>

#define LINE_BYTES 48

/* A SubjectPublicKeyInfo up to its key. The zeroes are two lengths, and the OID's last two arcs. */
static const uint8_t header[] = {0x30, 0x82, 0,    0,    0x30, 0x0B, 0x06, 0x09, 0x60, 0x86, 0x48,
				 0x01, 0x65, 0x03, 0x04, 0,    0,    0x03, 0x82, 0,    0,    0x00};

#define PK_END(mldsa)        (sizeof(header) + PQC_MLDSA_PK_BYTES(mldsa))
#define EK_END(mldsa, mlkem) (PK_END(mldsa) + sizeof(header) + PQC_MLKEM_EK_BYTES(mlkem))

BUILD_ASSERT(CONFIG_PQMQTT_UPLINK_SIZE >=
		     MAX(PK_END(LARGEST_MLDSA) + PQC_MLDSA_SK_BYTES(LARGEST_MLDSA),
			 EK_END(LARGEST_MLDSA, LARGEST_MLKEM) + PQC_MLKEM_DK_BYTES(LARGEST_MLKEM)),
	     "CONFIG_PQMQTT_UPLINK_SIZE is too small for CONFIG_PQMQTT_SHELL");

struct keys {
	enum pqc_mldsa_set mldsa;
	enum pqc_mlkem_set mlkem;
	uint16_t key_id;
	int result;
};

/* The arcs follow NIST's 2.16.840.1.101.3.4. Returns the key's place. */
static uint8_t *put_header(uint8_t *out, uint8_t family, uint8_t set, size_t key_len)
{
	memcpy(out, header, sizeof(header));
	sys_put_be16(sizeof(header) - 4 + key_len, &out[2]);
	out[15] = family;
	out[16] = set;
	sys_put_be16(1 + key_len, &out[19]);
	return out + sizeof(header);
}

/* Each private key is made just after its public one, and wiped. */
static void derive(const struct pqmqtt_provision *provision, uint8_t *buffer, void *context)
{
	const enum pqc_mldsa_set mldsa = provision->mldsa;
	const enum pqc_mlkem_set mlkem = provision->mlkem;
	struct keys *keys = context;
	uint8_t *key = put_header(buffer, 3, PQC_MLDSA_BY_SET(mldsa, 17, 18, 19),
				  PQC_MLDSA_PK_BYTES(mldsa));
	uint8_t *after = buffer + PK_END(mldsa);

	*keys = (struct keys){.mldsa = mldsa, .mlkem = mlkem, .key_id = provision->key_id};
	keys->result = pqc_mldsa_keygen(mldsa, key, after, provision->mldsa_seed);
	pqc_wipe(after, PQC_MLDSA_SK_BYTES(mldsa));

	key = put_header(after, 4, mlkem - 1, PQC_MLKEM_EK_BYTES(mlkem));
	after = buffer + EK_END(mldsa, mlkem);
	if (keys->result == 0) {
		keys->result = pqc_mlkem_keygen(mlkem, key, after, provision->mlkem_seed);
	}
	pqc_wipe(after, PQC_MLKEM_DK_BYTES(mlkem));
}

static void print_pem(const struct shell *sh, const uint8_t *der, size_t len)
{
	uint8_t line[LINE_BYTES / 3 * 4 + 1];
	size_t written;

	shell_print(sh, "-----BEGIN PUBLIC KEY-----");
	for (size_t at = 0; at < len; at += LINE_BYTES) {
		(void)base64_encode(line, sizeof(line), &written, &der[at],
				    MIN(len - at, LINE_BYTES));
		shell_print(sh, "%s", (const char *)line);
	}
	shell_print(sh, "-----END PUBLIC KEY-----");
}

int pqmqtt_shell_keys(const struct shell *sh, size_t argc, char **argv)
{
	const uint8_t *der;
	struct keys keys;

	if (!pqmqtt_shell_is_running(sh)) {
		return -ENODEV;
	}
	der = pqmqtt_buffers_borrow(derive, &keys);
	if (keys.result == 0) {
		shell_print(sh, "ML-DSA-%x, key id %u:", keys.mldsa, keys.key_id);
		print_pem(sh, der, PK_END(keys.mldsa));
		shell_print(sh, "ML-KEM-%u:", 256U * keys.mlkem);
		print_pem(sh, der + PK_END(keys.mldsa),
			  EK_END(keys.mldsa, keys.mlkem) - PK_END(keys.mldsa));
	} else {
		shell_error(sh, "%s", pqmqtt_publisher_strerror(keys.result));
	}
	pqmqtt_buffers_give_back();
	return keys.result;
}
