/* SPDX-License-Identifier: Apache-2.0 */

/* The publisher as a Linux program (docs/guide/gateway.md). */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mosquitto.h>
#include <psa/crypto.h>

#include <pqmqtt/management.h>
#include <pqmqtt/psa.h>

#include "host.h"
#include "loop.h"
#include "measure.h"
#include "storage.h"

/* Room for the largest parameter sets, so that one program serves every image. */
static uint64_t memory[PQMQTT_MEMORY_BYTES(PQC_MLKEM_1024, PQMQTT_SIGN_CACHED_BYTES(PQC_MLDSA_87)) /
			       sizeof(uint64_t) +
		       1];
static uint64_t
	management_memory[PQMQTT_MANAGEMENT_BYTES(PQC_MLDSA_87, PQC_MLKEM_1024) / sizeof(uint64_t)];
static uint8_t scratch[PQMQTT_SCRATCH_BYTES(PQC_MLDSA_87)];
static uint8_t image[PQMQTT_PROVISION_MAX];

static bool load(const char *path, struct pqmqtt_provision *provision)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = file < 0 ? -1 : 1;
	size_t len = 0;

	while (got > 0 && (got = read(file, image + len, sizeof(image) - len)) > 0) {
		len += (size_t)got;
	}
	if (got < 0) {
		say("cannot read %s (%s): make it with `pqmqtt provision NAME --output FILE.bin`",
		    path, strerror(errno));
	}
	if (file >= 0) {
		close(file);
	}
	if (got < 0) {
		return false;
	}
	if (memcmp(image, "UF2\n", 4) == 0) {
		say("%s is for a Pico: provision this device with `--output FILE.bin`", path);
		return false;
	}

	const int ret = pqmqtt_provision_parse(provision, image, len);

	if (ret != 0) {
		say("%s: %s", path, pqmqtt_provision_strerror(ret));
	}
	return ret == 0;
}

static void print_hex(const char *name, const uint8_t *key, size_t len)
{
	printf(", \"%s\": \"", name);
	for (size_t i = 0; i < len; i++) {
		printf("%02x", key[i]);
	}
	putchar('"');
}

static int print_public_keys(const struct pqmqtt_provision *provision)
{
	uint8_t *private_key = scratch + PQC_MLDSA_PK_BYTES(PQC_MLDSA_87);

	printf("{\"key_id\": %u", provision->key_id);

	int ret = pqc_mldsa_keygen(provision->mldsa, scratch, private_key, provision->mldsa_seed);

	print_hex("public_key", scratch, PQC_MLDSA_PK_BYTES(provision->mldsa));
	ret |= pqc_mlkem_keygen(provision->mlkem, scratch, private_key, provision->mlkem_seed);
	print_hex("kem_key", scratch, PQC_MLKEM_EK_BYTES(provision->mlkem));
	pqc_wipe(scratch, sizeof(scratch));
	if (puts("}") < 0 || fflush(stdout) != 0 || ferror(stdout)) {
		say("the keys cannot be printed: check where standard output goes");
		return EXIT_FAILURE;
	}
	return ret == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int publish(const struct options *options, const struct pqmqtt_provision *provision)
{
	struct report report = {.json = options->json};
	struct pqmqtt_platform platform = {.uptime_us = host_uptime_us,
					   .noise = host_noise,
					   .health = report_health,
					   .event = report_event,
					   .command = report_command,
					   .context = &report,
					   .crypto = &pqmqtt_psa_crypto};
	struct pqmqtt_config config = {.provision = provision,
				       .platform = &platform,
				       .signing = &pqmqtt_sign_cached,
				       .memory = memory,
				       .memory_size = sizeof(memory),
				       .scratch = scratch,
				       .scratch_size = sizeof(scratch),
				       .uplink_size = PQMQTT_UPLINK_MAX,
				       .management = &pqmqtt_management,
				       .management_memory = management_memory,
				       .management_size = sizeof(management_memory)};
	struct pqmqtt_publisher *publisher;
	struct storage storage;
	int exit_status = EXIT_FAILURE;

	if (measurer != NULL) {
		measurer->configure(&config, &platform, options->signing);
	}
	/* From here on, a signal must leave neither half a storage file nor half a record. */
	(void)host_signals();
	if (!storage_open(&storage, options->storage, options->outbox_sectors, &platform)) {
		return EXIT_FAILURE;
	}

	const int ret = pqmqtt_publisher_init(&publisher, &config);

	if (ret == 0) {
		exit_status = options->public_keys
				      ? print_public_keys(pqmqtt_publisher_provision(publisher))
				      : loop_run(publisher, options, &storage, &report);
		pqmqtt_publisher_close(publisher);
	} else {
		say("%s", pqmqtt_publisher_strerror(ret));
	}
	storage_close(&storage);
	return exit_status;
}

int main(int argc, char **argv)
{
	if (!host_fill_standard_descriptors()) {
		say("a standard descriptor is closed, and there is no /dev/null: leave it open");
		return EXIT_FAILURE;
	}

	const struct options options = options_parse(argc, argv);
	struct pqmqtt_provision provision;
	int exit_status = EXIT_FAILURE;

	if (psa_crypto_init() != PSA_SUCCESS || mosquitto_lib_init() != MOSQ_ERR_SUCCESS) {
		say("mbedTLS or libmosquitto does not start: install them again");
	} else if (load(options.image, &provision)) {
		exit_status = publish(&options, &provision);
	}
	pqc_wipe(image, sizeof(image));
	pqc_wipe(&provision, sizeof(provision));
	mosquitto_lib_cleanup();
	mbedtls_psa_crypto_free();
	return exit_status;
}
