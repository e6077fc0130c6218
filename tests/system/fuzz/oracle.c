/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Says what a C parser makes of inputs, for comparison with Python.
 *
 *   oracle PARSER              answers each input as it comes
 *   oracle PARSER SEED COUNT   takes recipes, and answers those and then COUNT mutants of them
 *
 * In: len(4) | input. Out: len(4) | answer's len(4) | input | answer. No answer means rejected.
 */

#include "fuzz.h"

#include <pqmqtt/provision.h>

#include "control.h"
#include "frame.h"
#include "line.h"
#include "units.h"

#define INPUT_MAX   70000U
#define RECIPE_MAX  1024U
#define RECIPES_MAX 20000U

/* Each writes its answer at `out`, and returns the end. */
typedef uint8_t *parser(uint8_t *out, struct block input);

/* Each TLV as tag(1) | len(2), so that both sides must also cut the list alike. */
static uint8_t *outline(uint8_t *out, struct pqmqtt_span list)
{
	struct pqmqtt_tlv tlv;

	while (pqmqtt_tlv_take(&list, &tlv) > 0) {
		out = put_header(out, tlv.tag, tlv.value.len);
	}
	return out;
}

static uint8_t *frame(uint8_t *out, struct block input)
{
	struct pqmqtt_frame found;

	return pqmqtt_frame_parse(&found, input.data, input.len) == 0
		       ? put_header(out, found.type, found.body.len)
		       : out;
}

static uint8_t *body(uint8_t *out, struct block input)
{
	const struct pqmqtt_span list = block_span(input);

	return pqmqtt_check_body(list) == 0 ? outline(put8(out, 1), list) : out;
}

static uint8_t *control(uint8_t *out, struct block input)
{
	return pqmqtt_check_downlink(block_span(input)) == 0 ? body(out, input) : out;
}

static uint8_t *line(uint8_t *out, struct block input)
{
	struct pqmqtt_readings readings = {.data = out + 1, .size = PQMQTT_READINGS_MAX};
	char *text = strndup((const char *)input.data, input.len);
	char failed[LINE_FAILED_SIZE] = "";

	CHECK(text != NULL);

	const bool whole = parse_line(text, &readings, failed) == NULL && failed[0] == '\0';

	out = whole ? put8(out, 1) + readings.len : out;
	free(text);
	return out;
}

static uint8_t *put_tlv(uint8_t *out, uint8_t tag, const void *value, size_t len)
{
	return put_bytes(put_header(out, tag, len), value, len);
}

static uint8_t *put_text(uint8_t *out, uint8_t tag, const char *text)
{
	return put_tlv(out, tag, text, strlen(text));
}

static uint8_t *put_number(uint8_t *out, uint8_t tag, uint32_t number)
{
	return put32(put_header(out, tag, 4), number);
}

/* Every value that the parser found, under its tag. Numbers take four bytes. */
static uint8_t *image(uint8_t *out, struct block input)
{
	struct pqmqtt_provision found;
	const struct pqmqtt_settings *settings = &found.settings;

	if (pqmqtt_provision_parse(&found, input.data, input.len) != 0) {
		return out;
	}

	const bool seeded = found.mldsa_seed != NULL;

	out = put_text(out, 0x01, found.name);
	out = put_text(out, 0x02, found.prefix);
	out = put_text(out, 0x03, found.wifi_ssid);
	out = put_text(out, 0x04, found.wifi_password);
	out = put_text(out, 0x05, found.broker_host);
	out = put_number(out, 0x06, found.broker_port);
	out = put_text(out, 0x07, found.broker_user);
	out = put_text(out, 0x08, found.broker_password);
	out = put_tlv(out, 0x09, found.seed, 32);
	out = put16(put8(put_header(out, 0x0A, seeded ? 35 : 3), found.mldsa), found.key_id);
	out = seeded ? put_bytes(out, found.mldsa_seed, 32) : out;
	out = put8(put_header(out, 0x0B, seeded ? 65 : 1), found.mlkem);
	out = seeded ? put_bytes(out, found.mlkem_seed, 64) : out;
	out = put_tlv(out, 0x0C, found.site_ek, PQC_MLKEM_EK_BYTES(found.mlkem));
	out = put_number(out, 0x0E, found.modes);
	out = put_number(out, 0x0F, settings->mode);
	out = put_number(out, 0x10, settings->qos);
	out = put_number(out, 0x11, found.hybrid);
	out = put_number(out, 0x12, settings->interval_ms);
	out = put_number(out, 0x13, settings->batch_count);
	out = put_number(out, 0x14, settings->batch_age_ms);
	out = put_number(out, 0x15, settings->batch_max);
	out = put_number(out, 0x16, settings->sign_later_count);
	out = put_number(out, 0x17, settings->sign_later_age_ms);
	out = put_number(out, 0x18, settings->timeout_ms);
	out = put_number(out, 0x19, settings->session_age_s);
	out = put_number(out, 0x1A, settings->keepalive_s);
	out = put_number(out, 0x1B, settings->refuse_when_full);
	return put_number(out, 0x1C, settings->probe_interval_s);
}

static bool receive(struct block *input)
{
	static uint8_t bytes[INPUT_MAX];

	if (fread(bytes, 1, 4, stdin) != 4) {
		return false;
	}

	const size_t len = get32(bytes);

	CHECK(len <= sizeof(bytes) && fread(bytes, 1, len, stdin) == len);
	*input = block_copy(bytes, len);
	return true;
}

/* Frees the input. */
static void answer(parser *parse, struct block input)
{
	static uint8_t record[8 + 2 * INPUT_MAX];
	uint8_t *start = put_bytes(record + 8, input.data, input.len);
	const uint8_t *end = parse(start, input);

	put32(put32(record, input.len), end - start);
	CHECK(fwrite(record, end - record, 1, stdout) == 1);
	free(input.data);
}

static uint64_t random_state;

static size_t below(size_t limit)
{
	random_state = random_state * UINT64_C(6364136223846793005) + 1;
	return (random_state >> 32) * limit >> 32;
}

/* Changes a recipe of at most RECIPE_MAX bytes in one way, and returns its new length. */
static size_t mutate(uint8_t *recipe, size_t len, struct block other)
{
	const size_t at = below(len + 1);
	const size_t from = below(other.len + 1);
	const size_t span = 1 + below(below(32) + 1);
	const size_t removed = LESSER(span, len - at);
	const size_t added = LESSER(span, LESSER(other.len - from, RECIPE_MAX - len));

	switch (below(5)) {
	case 0:
		recipe[at] ^= 1U << below(8);
		return len;
	case 1:
		recipe[at] += below(2) ? 1 : -1;
		return len;
	case 2:
		recipe[at] = below(256);
		return len;
	case 3:
		memmove(recipe + at, recipe + at + removed, len - at - removed);
		return len - removed;
	default:
		memmove(recipe + at + added, recipe + at, len - at);
		memcpy(recipe + at, other.data + from, added);
		return len + added;
	}
}

static void answer_mutants(parser *parse, uint64_t count)
{
	static struct block recipes[RECIPES_MAX];
	static uint8_t recipe[RECIPE_MAX + 1];
	size_t total = 0;

	while (receive(&recipes[total])) {
		CHECK(recipes[total].len <= RECIPE_MAX && ++total < RECIPES_MAX);
	}
	CHECK(total > 0);
	for (uint64_t i = 0; i < total + count; i++) {
		const struct block parent = recipes[i < total ? i : below(total)];
		size_t len = parent.len;

		memcpy(recipe, parent.data, len);
		for (size_t changes = i < total ? 0 : 1 + below(3); changes > 0; changes--) {
			len = mutate(recipe, len, recipes[below(total)]);
		}
		answer(parse, recipe_expand(recipe, len));
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		parser *parse;
	} parsers[] = {{"frame", frame},
		       {"body", body},
		       {"control", control},
		       {"image", image},
		       {"line", line}};
	size_t chosen = 0;
	struct block input;

	CHECK(argc == 2 || argc == 4);
	while (strcmp(parsers[chosen].name, argv[1]) != 0) {
		CHECK(++chosen < COUNT(parsers));
	}
	if (argc == 4) {
		random_state = strtoull(argv[2], NULL, 10);
		answer_mutants(parsers[chosen].parse, strtoull(argv[3], NULL, 10));
	}
	while (receive(&input)) {
		answer(parsers[chosen].parse, input);
		CHECK(fflush(stdout) == 0);
	}
	return 0;
}
