/* SPDX-License-Identifier: Apache-2.0 */

/* Input: the build's sample size(2), then a measurement command (docs/reference/protocol.md). */

#include "fuzz.h"

#include <pqmqtt/measure.h>

#define START_US 1000U

static uint16_t sample_size;

struct pqmqtt_measure_build pqmqtt_measure_build(void)
{
	return (struct pqmqtt_measure_build){.sample_size = sample_size};
}

/* A second reading of the page, by offsets alone. */
static int verdict(const uint8_t *data, size_t len)
{
	static const uint8_t zeroes[6];

	if (len < 5 || memcmp(data, "PQML\1", 5) != 0) {
		return -ENOTSUP;
	}
	if (len < 8 || data[7] > 7 || len != ((data[7] & 2) != 0 ? 52U : 20U)) {
		return -EINVAL;
	}

	const bool paced = memcmp(data + 14, zeroes, 6) != 0 || memcmp(data + 10, zeroes, 4) == 0;
	const bool fits = get16(data + 8) >= 10 && get16(data + 8) + 3 <= sample_size;

	return paced && fits && get16(data + 5) != 0 ? 0 : -EINVAL;
}

static void check_fields(const struct pqmqtt_plan *plan, const uint8_t *command)
{
	uint8_t again[15];

	put16(put32(put32(put16(put8(put16(again, plan->tag), plan->flags), plan->payload),
			  plan->samples),
		    plan->interval_us),
	      plan->window);
	CHECK(memcmp(again, command + 5, sizeof(again)) == 0);
	CHECK(plan->start_us == START_US && plan->taken == 0);
}

/* An accepted plan never stalls with an empty outbox, and its samples fit the build's buffer. */
static void check_samples(struct pqmqtt_plan *plan)
{
	struct pqmqtt_readings readings = {.data = malloc(sample_size), .size = sample_size};

	for (uint32_t n = 0; n < 3 && n < plan->samples; n++) {
		const uint64_t due = pqmqtt_plan_due(plan, 0, START_US);

		CHECK(due == START_US + (uint64_t)n * plan->interval_us);
		CHECK(plan->interval_us > 0 ||
		      pqmqtt_plan_due(plan, plan->window, START_US) == PQMQTT_NEVER);
		pqmqtt_plan_take(plan, due, &readings);
		CHECK(readings.len == plan->payload + 3U);
		CHECK(pqmqtt_check_readings((struct pqmqtt_span){readings.data, readings.len}) ==
		      0);
		CHECK(get16(readings.data + 3) == plan->tag && get32(readings.data + 5) == n);
		CHECK(get32(readings.data + 9) == (uint32_t)due);
	}
	CHECK((pqmqtt_plan_due(plan, 0, START_US) == PQMQTT_NEVER) == (plan->samples <= 3));
	free(readings.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pqmqtt_span input = {data, size};
	struct pqmqtt_plan plan;
	uint8_t before[sizeof(plan)];

	sample_size = (uint16_t)(take_byte(&input) << 8);
	sample_size |= take_byte(&input);
	memset(&plan, 0xA5, sizeof(plan));
	memcpy(before, &plan, sizeof(plan));

	const struct block command = recipe_expand(input.data, input.len);
	const int ret = pqmqtt_plan_parse(&plan, command.data, command.len, START_US);

	CHECK(ret == verdict(command.data, command.len));
	if (ret == 0) {
		check_fields(&plan, command.data);
		check_samples(&plan);
	} else {
		CHECK(memcmp(before, (const uint8_t *)&plan, sizeof(before)) == 0);
	}
	free(command.data);
	return 0;
}
