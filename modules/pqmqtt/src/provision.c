/* SPDX-License-Identifier: Apache-2.0 */

#include <pqmqtt/provision.h>

#include <errno.h>

#include "crc32.h"
#include "image.h"
#include "tlv.h"

#define FLAG(tag) (UINT32_C(1) << (tag))
#define REQUIRED                                                                                   \
	(FLAG(IMAGE_NAME) | FLAG(IMAGE_BROKER_HOST) | FLAG(IMAGE_SEED) | FLAG(IMAGE_MLDSA_KEY) |   \
	 FLAG(IMAGE_MLKEM_KEY) | FLAG(IMAGE_SITE_MLKEM_KEY))

/* A member that holds text if `max` is 0, and else a number from `min` to `max`. */
struct field {
	uint8_t tag;
	/* An enum image_access. */
	uint8_t access;
	uint8_t size;
	uint8_t min;
	uint16_t offset;
	uint32_t max;
};

#define FIELD(tag, access, member, size, min, max)                                                 \
	{                                                                                          \
		tag, access, size, min, offsetof(struct pqmqtt_provision, member), max             \
	}
#define NUMBER(tag, access, member, min, max)                                                      \
	FIELD(tag, access, member, sizeof(((struct pqmqtt_provision *)0)->member), min, max)
#define TEXT(tag, access, member, most)            FIELD(tag, access, member, (most) + 1, 0, 0)
#define SETTING(tag, member, min, max, ...)        NUMBER(tag, ACCESS_SETTING, settings.member, min, max),
#define DEFAULT(tag, member, min, max, value, ...) .member = (value),

static const PQMQTT_ROM struct field fields[] = {
	TEXT(IMAGE_NAME, ACCESS_FIXED, name, PQMQTT_NAME_MAX),
	TEXT(0x02, ACCESS_FIXED, prefix, PQMQTT_PREFIX_MAX),
	TEXT(0x03, ACCESS_NETWORK, wifi_ssid, PQMQTT_SSID_MAX),
	TEXT(0x04, ACCESS_NETWORK, wifi_password, PQMQTT_LOGIN_MAX),
	TEXT(IMAGE_BROKER_HOST, ACCESS_NETWORK, broker_host, PQMQTT_HOST_MAX),
	NUMBER(0x06, ACCESS_NETWORK, broker_port, 1, UINT16_MAX),
	TEXT(0x07, ACCESS_NETWORK, broker_user, PQMQTT_LOGIN_MAX),
	TEXT(0x08, ACCESS_NETWORK, broker_password, PQMQTT_LOGIN_MAX),
	NUMBER(IMAGE_MODES, ACCESS_FIXED, modes, 1, FLAG(PQMQTT_MODE_COUNT) - 1),
	NUMBER(IMAGE_HYBRID, ACCESS_FIXED, hybrid, 0, 1),
	PQMQTT_SETTINGS(SETTING)};

static const PQMQTT_ROM struct pqmqtt_settings default_settings = {PQMQTT_SETTINGS(DEFAULT)};

/* A setting that took one of these tags would let `set` overwrite what it stands for. */
#define CHECK_TAG(tag, ...)                                                                        \
	_Static_assert((tag) > IMAGE_MODES && (tag) != IMAGE_HYBRID && (tag) != IMAGE_VOUCHER &&   \
			       (tag) < IMAGE_NEXT_KEYS,                                            \
		       "a setting's tag is free");

PQMQTT_SETTINGS(CHECK_TAG)

/* NULL if the table lacks the tag. */
static const PQMQTT_ROM struct field *find_field(uint8_t tag)
{
	for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++) {
		if (fields[i].tag == tag) {
			return &fields[i];
		}
	}
	return NULL;
}

enum image_access pqmqtt_image_access(uint8_t tag)
{
	const PQMQTT_ROM struct field *field = find_field(tag);

	return field != NULL ? field->access : ACCESS_FIXED;
}

static void keep_text(void *member, enum image_access access, struct pqmqtt_span value)
{
	if (PQMQTT_TINY && access == ACCESS_NETWORK) {
		*(struct pqmqtt_text *)member =
			(struct pqmqtt_text){value.data, (uint8_t)value.len};
	} else {
		*put_bytes(member, value.data, value.len) = '\0';
	}
}

/* The text may be a password, so its bytes pick no branch. */
static bool set_text(void *member, const PQMQTT_ROM struct field *field, struct pqmqtt_span value)
{
	const size_t size = field->size;
	uint32_t control = 0;

	if (value.len == 0 || value.len >= size) {
		return false;
	}
	for (size_t i = 0; i < value.len; i++) {
		control |=
			((uint32_t)value.data[i] - 0x20) | ((uint32_t)(value.data[i] ^ 0x7F) - 1);
	}
	keep_text(member, field->access, value);
	return control >> 31 == 0;
}

static bool set_number(void *member, const PQMQTT_ROM struct field *field, struct pqmqtt_span value)
{
	uint32_t number;

	if (value.len != field->size) {
		return false;
	}
	if (field->size == 1) {
		number = *(uint8_t *)member = value.data[0];
	} else if (field->size == 2) {
		number = *(uint16_t *)member = get16(value.data);
	} else {
		number = *(uint32_t *)member = get32(value.data);
	}
	return number >= field->min && number <= field->max;
}

static bool starts_with_mldsa_set(struct pqmqtt_span value)
{
	return value.len >= KEY_HEADER &&
	       (value.data[0] == PQC_MLDSA_44 || value.data[0] == PQC_MLDSA_65 ||
		value.data[0] == PQC_MLDSA_87);
}

static bool set(struct pqmqtt_provision *provision, uint8_t tag, struct pqmqtt_span value)
{
	switch (tag) {
	case IMAGE_SEED:
		provision->seed = value.data;
		return value.len == PQMQTT_SEED_BYTES;
	case IMAGE_MLDSA_KEY:
		if (!starts_with_mldsa_set(value)) {
			return false;
		}
		provision->mldsa = (enum pqc_mldsa_set)value.data[0];
		provision->key_id = get16(value.data + 1);
		provision->mldsa_seed = value.len > KEY_HEADER ? value.data + KEY_HEADER : NULL;
		return value.len == KEY_HEADER || value.len == KEY_HEADER + PQC_MLDSA_SEED_BYTES;
	case IMAGE_MLKEM_KEY:
		if (value.len == 0 || value.data[0] < PQC_MLKEM_512 ||
		    value.data[0] > PQC_MLKEM_1024) {
			return false;
		}
		provision->mlkem = (enum pqc_mlkem_set)value.data[0];
		provision->mlkem_seed = value.len > 1 ? value.data + 1 : NULL;
		return value.len == 1 || value.len == 1 + PQC_MLKEM_SEED_BYTES;
	case IMAGE_SITE_MLDSA_KEY:
		return starts_with_mldsa_set(value) &&
		       value.len == KEY_HEADER + PQC_MLDSA_PK_BYTES(value.data[0]);
	default:
		break;
	}

	const PQMQTT_ROM struct field *field = find_field(tag);

	if (field == NULL) {
		return true;
	}

	char *member = (char *)provision + field->offset;

	return field->max == 0 ? set_text(member, field, value) : set_number(member, field, value);
}

static bool parse_fields(struct pqmqtt_provision *provision, struct pqmqtt_span list)
{
	struct pqmqtt_span site_ek = {NULL, 0};
	struct pqmqtt_tlv tlv;
	uint32_t seen[256 / 32] = {0};
	int ret;

	while ((ret = pqmqtt_tlv_take(&list, &tlv)) > 0) {
		if ((seen[tlv.tag / 32] & FLAG(tlv.tag % 32)) != 0 ||
		    !set(provision, tlv.tag, tlv.value)) {
			return false;
		}
		seen[tlv.tag / 32] |= FLAG(tlv.tag % 32);
		site_ek = tlv.tag == IMAGE_SITE_MLKEM_KEY ? tlv.value : site_ek;
	}
	provision->site_ek = site_ek.data;
	while ((seen[0] & FLAG(IMAGE_MODE)) == 0 &&
	       (provision->modes & FLAG(provision->settings.mode)) == 0) {
		provision->settings.mode++;
	}
	return ret == 0 && (seen[0] & REQUIRED) == REQUIRED &&
	       site_ek.len == PQC_MLKEM_EK_BYTES(provision->mlkem) &&
	       (provision->mldsa_seed == NULL) == (provision->mlkem_seed == NULL) &&
	       (provision->modes & FLAG(provision->settings.mode)) != 0 &&
	       strspn(provision->name, "abcdefghijklmnopqrstuvwxyz0123456789_-") ==
		       strlen(provision->name) &&
	       strcspn(provision->prefix, "+#") == strlen(provision->prefix);
}

int pqmqtt_provision_parse(struct pqmqtt_provision *provision, const uint8_t *image, size_t len)
{
	const size_t magic_len = sizeof(IMAGE_MAGIC) - 1;
	struct pqmqtt_tlv content;

	memset(provision, 0, sizeof(*provision));
	memcpy(provision->prefix, "pqmqtt", sizeof("pqmqtt"));
	provision->image = image;
	provision->broker_port = 1883;
	provision->modes = 1;
	provision->settings = default_settings;
	if (len < magic_len || memcmp(image, IMAGE_MAGIC, magic_len) != 0) {
		return -ENOENT;
	}

	/* The version, the length and the list have the form of one TLV. */
	struct pqmqtt_span rest = {image + magic_len,
				   (len < PQMQTT_PROVISION_MAX ? len : PQMQTT_PROVISION_MAX) -
					   magic_len};

	if (pqmqtt_tlv_take(&rest, &content) <= 0 || rest.len < IMAGE_TRAILER ||
	    get32(rest.data) != pqmqtt_crc32(0, image, (size_t)(rest.data - image))) {
		return -EBADMSG;
	}
	if (content.tag != IMAGE_VERSION) {
		return -ENOTSUP;
	}
	if (!parse_fields(provision, content.value)) {
		pqc_wipe(provision, sizeof(*provision));
		return -EBADMSG;
	}
	return 0;
}

void pqmqtt_topic(char topic[PQMQTT_TOPIC_SIZE], const struct pqmqtt_provision *provision,
		  const char *leaf)
{
	uint8_t *at = put_bytes((uint8_t *)topic, provision->prefix, strlen(provision->prefix));

	at = put_bytes(put8(at, '/'), provision->name, strlen(provision->name));
	put_bytes(put8(at, '/'), leaf, strlen(leaf) + 1);
}
