/* SPDX-License-Identifier: Apache-2.0 */

#include "measure.h"

#include <stdlib.h>
#include <string.h>

#include <pqmqtt/measure.h>

#include "host.h"

/* The firmware's default for the smaller sets. */
#define COMMITMENTS    8
/* Samples to store before the broker gets a turn. */
#define SAMPLES_A_TURN 16

static const struct {
	const char *name;
	const struct pqmqtt_signing *way;
} ways[] = {[PQMQTT_MEASURE_PACKED] = {"packed", &pqmqtt_sign_packed},
	    [PQMQTT_MEASURE_CACHED] = {"cached", &pqmqtt_sign_cached},
	    [PQMQTT_MEASURE_ONLINE] = {"online", &pqmqtt_sign_online}};

static uint64_t memory[PQMQTT_MEMORY_BYTES(PQC_MLKEM_1024,
					   PQMQTT_SIGN_ONLINE_BYTES(PQC_MLDSA_87, COMMITMENTS)) /
			       sizeof(uint64_t) +
		       1];
static enum pqmqtt_measure_signing chosen;
static struct pqmqtt_plan plan;
static bool flush_owed;

struct pqmqtt_measure_build pqmqtt_measure_build(void)
{
	return (struct pqmqtt_measure_build){.sample_size = PQMQTT_READINGS_MAX,
					     .signing = chosen,
					     .pqclean = strcmp(MEASURE_BACKEND, "pqclean") == 0};
}

static int take_command(void *context, const uint8_t *data, size_t len)
{
	const int ret = pqmqtt_plan_parse(&plan, data, len, host_uptime_us(context));

	flush_owed |= ret == 0;
	return ret;
}

static void configure(struct pqmqtt_config *config, struct pqmqtt_platform *platform,
		      const char *signing)
{
	while (signing != NULL && strcmp(signing, ways[chosen].name) != 0) {
		if (chosen++ == PQMQTT_MEASURE_ONLINE) {
			say("--signing takes packed, cached or online");
			exit(2);
		}
	}
	platform->command = take_command;
	config->signing = ways[chosen].way;
	config->memory = memory;
	config->memory_size = PQMQTT_MEMORY_BYTES(
		config->provision->mlkem,
		PQMQTT_SIGN_ONLINE_BYTES(config->provision->mldsa, COMMITMENTS));
}

static uint64_t due(const struct pqmqtt_publisher *publisher)
{
	struct pqmqtt_status status;

	pqmqtt_publisher_status(publisher, &status);
	return pqmqtt_plan_due(&plan, status.backlog, host_uptime_us(NULL));
}

static void store(struct pqmqtt_publisher *publisher)
{
	for (int i = 0; i < SAMPLES_A_TURN; i++) {
		uint8_t buffer[PQMQTT_READINGS_MAX];
		struct pqmqtt_readings readings = {.data = buffer, .size = sizeof(buffer)};
		const uint64_t due_us = due(publisher);

		if (due_us > host_uptime_us(NULL)) {
			break;
		}
		pqmqtt_plan_take(&plan, due_us, &readings);

		const int ret = pqmqtt_publisher_submit(publisher, due_us, buffer, readings.len);

		if (ret != 0) {
			say("%s", pqmqtt_publisher_strerror(ret));
		}
	}
	if (flush_owed && plan.taken == plan.samples) {
		flush_owed = false;
		pqmqtt_publisher_flush(publisher);
	}
}

const struct measurer *const measurer = &(const struct measurer){configure, due, store};
