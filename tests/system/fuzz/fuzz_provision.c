/* SPDX-License-Identifier: Apache-2.0 */

/* Input: a provisioning image. What is accepted must be safe for the rest of the core to use. */

#include "fuzz.h"

#include <pqmqtt/provision.h>

#include "crc32.h"

#define CHECK_TEXT(member, least) check_text(member, sizeof(member), least)

static void check_text(const char *text, size_t size, size_t least)
{
	size_t len = 0;

	for (; len < size && text[len] != '\0'; len++) {
		CHECK((uint8_t)text[len] >= 0x20 && text[len] != 0x7F);
	}
	CHECK(len >= least && len < size);
}

/* A key must end where its TLV does. */
static void check_key(struct block image, const uint8_t *key, size_t before, size_t len)
{
	CHECK(key >= image.data + 7 + 3 + before && key + len + 4 <= image.data + image.len);
	CHECK(get16(key - before - 2) == before + len);
}

static void check_settings(const struct pqmqtt_settings *settings, uint8_t modes)
{
	CHECK(modes < 32 && settings->mode < 5 && (modes >> settings->mode & 1) == 1);
	CHECK(settings->qos <= 2 && settings->refuse_when_full <= 1);
	CHECK(settings->timeout_ms >= 10 && settings->timeout_ms <= 600000);
	CHECK(settings->session_age_s >= 1 && settings->session_age_s <= 86400);
	CHECK(settings->interval_ms > 0 && settings->batch_count > 0 && settings->batch_max > 0);
	CHECK(settings->sign_later_count > 0 && settings->keepalive_s > 0);
	CHECK(settings->probe_interval_s > 0);
}

static void check_accepted(struct block image, const struct pqmqtt_provision *found)
{
	char topic[PQMQTT_TOPIC_SIZE];

	CHECK(image.data[4] == 1 && 7 + get16(image.data + 5) + 4 <= 8192);
	CHECK_TEXT(found->name, 1);
	CHECK_TEXT(found->prefix, 1);
	CHECK_TEXT(found->wifi_ssid, 0);
	CHECK_TEXT(found->wifi_password, 0);
	CHECK_TEXT(found->broker_host, 1);
	CHECK_TEXT(found->broker_user, 0);
	CHECK_TEXT(found->broker_password, 0);
	CHECK(found->broker_port != 0 && found->hybrid <= 1);
	CHECK(found->mldsa == 0x44 || found->mldsa == 0x65 || found->mldsa == 0x87);
	CHECK(found->mlkem >= 2 && found->mlkem <= 4);
	check_key(image, found->seed, 0, 32);
	/* A device makes both of its keys, or neither. */
	if (found->mldsa_seed != NULL || found->mlkem_seed != NULL) {
		check_key(image, found->mldsa_seed, 3, 32);
		check_key(image, found->mlkem_seed, 1, 64);
	}
	check_key(image, found->site_ek, 0, PQC_MLKEM_EK_BYTES(found->mlkem));
	check_settings(&found->settings, found->modes);
	pqmqtt_topic(topic, found, "status");
	CHECK(strpbrk(topic, "+#") == NULL && strchr(found->name, '/') == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block image = recipe_expand(data, size);
	struct pqmqtt_provision found;
	const int ret = pqmqtt_provision_parse(&found, image.data, image.len);

	if (ret == 0) {
		const size_t end = 7 + (size_t)get16(image.data + 5);

		check_accepted(image, &found);
		CHECK(get32(image.data + end) == pqmqtt_crc32(0, image.data, end));
	} else {
		CHECK(ret == -ENOENT || ret == -ENOTSUP || ret == -EBADMSG);
		CHECK(found.wifi_password[0] == '\0' && found.broker_password[0] == '\0');
	}
	free(image.data);
	return 0;
}
