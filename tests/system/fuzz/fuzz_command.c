/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Input: parts, each flags(1) | len(2) | the body of a signed frame. The linker puts a verdict from
 * the flags in place of ML-DSA's, which is how the search gets behind the site's signature.
 */

#include "device.h"

#include "manage/manager.h"

#define DSA          PQC_MLDSA_44
#define KEM          PQC_MLKEM_512
#define SECTOR       3200U
#define COMMANDS_MAX 3U
/* In place of an operation: a change to the second network. */
#define MOVE         7

enum flag {
	FORGED = 1,
	/* The trailer names a key that the device does not hold. */
	OTHER_KEY = 2,
	/* After the command, a trial of network settings ends, with an answer or without. */
	TRIAL_ENDS = 4,
	ANSWERED = 8,
	/* The settings cannot be written. */
	WORN = 16,
	/* The platform has no application. */
	NO_APPLICATION = 32,
	/* The part is a piece of firmware instead. */
	PIECE = 64,
	/* After the command, the device is cut off until it tries its second network. */
	CUT_OFF = 128,
	/* From this command on, the firmware is on trial. */
	ON_TRIAL = CUT_OFF | NO_APPLICATION,
};

static struct managed {
	union {
		struct pqmqtt_manager manager;
		uint8_t memory[PQMQTT_MANAGEMENT_BYTES(DSA, KEM)];
	};
	uint8_t flash[2 * SECTOR];
	struct flash spare;
} managed, first_managed;
static struct device first_device;

static struct pqmqtt_firmware firmware = {
	.capacity = FLASH_SECTORS_MAX * FLASH_SECTOR, .version = 1, .board = "b"};
static uint8_t flags;
static bool verified;
static unsigned int handed_over;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name. */
int __wrap_pqc_mldsa_verify(enum pqc_mldsa_set set, const uint8_t *pk,
			    const struct pqc_mldsa_message *message, const uint8_t *sig, size_t len)
{
	(void)message;
	/* ASan checks that the key and the signature are there in full. */
	free(block_copy(pk, PQC_MLDSA_PK_BYTES(set)).data);
	free(block_copy(sig, len).data);
	verified = (flags & FORGED) == 0;
	return verified ? 0 : -EBADMSG;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int read_settings(void *context, uint32_t offset, void *data, size_t len)
{
	memcpy(data, (uint8_t *)context + offset, len);
	return 0;
}

static int write_settings(void *context, uint32_t offset, const void *data, size_t len)
{
	memcpy((uint8_t *)context + offset, data, len);
	return 0;
}

static int erase_settings(void *context, uint32_t offset)
{
	memset((uint8_t *)context + offset, 0xFF, SECTOR);
	return flags & WORN ? -EIO : 0;
}

static int application(void *context, const uint8_t *data, size_t len)
{
	(void)context;
	free(block_copy(data, len).data);
	CHECK(verified && len <= 1024 && managed.manager.slot.outcome == OUTCOME_INTERRUPTED);
	handed_over++;
	return len == 0 ? 0 : data[0] == 0 ? -ENOTSUP : -EINVAL;
}

static void restart(void *context)
{
	(void)context;
}

static uint8_t *put_field(uint8_t *at, uint8_t tag, const char *start, size_t len)
{
	put_bytes(put_header(at, tag, len), start, strlen(start));
	return at + TLV_HEADER + len;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const uint8_t blank[IMAGE_HEADER + IMAGE_TRAILER];
	static uint8_t fields[SECTOR];
	static uint8_t image[SECTOR];
	struct pqmqtt_config config = device_config();
	struct pqmqtt_publisher *publisher;
	uint8_t *at = put_field(fields, IMAGE_NAME, "a", 1);

	(void)argc;
	(void)argv;
	at = put_field(at, IMAGE_BROKER_HOST, "h", 1);
	at = put_field(at, IMAGE_SEED, "", 32);
	at = put_field(at, IMAGE_MLDSA_KEY, "\x44", 35);
	at = put_field(at, IMAGE_MLKEM_KEY, "\x02", 65);
	at = put_field(at, IMAGE_SITE_MLKEM_KEY, "", PQC_MLKEM_EK_BYTES(KEM));
	at = put_field(at, IMAGE_SITE_MLDSA_KEY, "\x44\x01", KEY_HEADER + PQC_MLDSA_PK_BYTES(DSA));
	at = put_field(at, IMAGE_MODES, "\x05", 1);
	at = put_field(at, IMAGE_VOUCHER, "", 32);
	CHECK(pqmqtt_image_edit(image, sizeof(image), blank,
				(struct pqmqtt_span){fields, (size_t)(at - fields)}));
	device_provision(KEM, false);
	CHECK(pqmqtt_provision_parse(&device.provision, image, sizeof(image)) == 0);
	memset(managed.flash, 0xFF, sizeof(managed.flash));
	device.platform.settings = (struct pqmqtt_flash){
		read_settings, write_settings, erase_settings, managed.flash, SECTOR, 2, 1};
	config.uplink_size = PQMQTT_MANAGED_UPLINK_MIN(DSA, KEM);
	flash_init(&managed.spare, FLASH_SECTORS_MAX, 8);
	firmware.spare = managed.spare.driver;
	device.platform.restart = restart;
	config.updating = &pqmqtt_updating;
	config.firmware = &firmware;
	config.management = &pqmqtt_management;
	config.management_memory = managed.memory;
	config.management_size = sizeof(managed.memory);
	CHECK(pqmqtt_publisher_init(&publisher, &config) == 0);
	publisher->finished_commands = 1;
	first_device = device;
	first_managed = managed;
	return 0;
}

static bool is_same(struct pqmqtt_span a, struct pqmqtt_span b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

/* The tags of docs/reference/protocol.md. */
static bool may_change(uint8_t operation, uint8_t tag)
{
	const bool network = tag >= 0x03 && tag <= 0x08;

	switch (operation) {
	case 1:
		return network || tag == 0x0C || tag == 0x0D || tag == 0x0F || tag == 0x10 ||
		       (tag >= 0x12 && tag <= 0x1C);
	case 2:
		return tag == 0xF0;
	case 4:
		return tag == 0xF2;
	case 6:
		return tag == 0xF1;
	default:
		return operation == MOVE && (network || tag == 0xF1);
	}
}

/* Each field of `one` is in `other` too, unless the operation may change it. */
static void check_fields(const uint8_t *one, const uint8_t *other, uint8_t operation)
{
	struct pqmqtt_span fields = {one + IMAGE_HEADER, get16(one + IMAGE_HEADER - 2)};
	struct pqmqtt_tlv field;

	while (take_part(&fields, &field)) {
		CHECK(may_change(operation, field.tag) ||
		      is_same(field.value, pqmqtt_image_find(other, field.tag)));
	}
}

static void check_change(const uint8_t *before, uint8_t operation)
{
	const uint8_t *after = managed.manager.image;
	const struct pqmqtt_span old_key = pqmqtt_image_find(before, IMAGE_SITE_MLDSA_KEY);
	const struct pqmqtt_span key = pqmqtt_image_find(after, IMAGE_SITE_MLDSA_KEY);

	check_fields(before, after, operation);
	check_fields(after, before, operation);
	CHECK(is_same(key, old_key) ||
	      (key.len == old_key.len && get16(key.data + 1) > get16(old_key.data + 1)));
}

static void go_on(void)
{
	struct pqmqtt_publisher *publisher = &device.publisher;
	struct pqmqtt_manager *manager = &managed.manager;
	const struct block before = block_copy(manager->image, pqmqtt_image_len(manager->image));

	if ((flags & CUT_OFF) && !pqmqtt_is_on_trial(publisher)) {
		manager->switch_at = 0;
		(void)pqmqtt_follow_contact(publisher);
	}
	if ((flags & TRIAL_ENDS) && pqmqtt_is_on_trial(publisher)) {
		const uint8_t operation = manager->trial_was_ordered ? 1 : MOVE;

		pqmqtt_end_trial(publisher, flags & ANSWERED);
		check_change(before.data, (flags & (ANSWERED | WORN)) == ANSWERED ? operation : 0);
	}
	free(before.data);
}

/* The flash aborts on a write that is out of bounds, or not after an erase. */
static void deliver_piece(struct pqmqtt_span piece)
{
	const struct pqmqtt_order *order = &managed.manager.update.order;
	const uint32_t received = order->received;
	const struct block copy = block_copy(piece.data, piece.len);

	pqmqtt_management.take_piece(&device.publisher, block_span(copy));
	if (order->received != received) {
		CHECK(order->version > firmware.version && order->received == order->size);
		CHECK(get32(piece.data) == order->counter && piece.len == 8 + order->size);
		CHECK(memcmp(managed.spare.bytes, piece.data + 8, order->size) == 0);
	}
	free(copy.data);
}

static void deliver(struct pqmqtt_span body)
{
	struct pqmqtt_publisher *publisher = &device.publisher;
	const struct pqmqtt_manager *manager = &managed.manager;
	const struct block before = block_copy(manager->image, pqmqtt_image_len(manager->image));
	const uint32_t counter = manager->slot.counter;
	const bool busy = pqmqtt_is_on_trial(publisher);
	uint8_t *frame =
		calloc(FRAME_HEADER + body.len + SIGNED_TRAILER + PQC_MLDSA_SIG_BYTES(DSA), 1);

	CHECK(frame != NULL);

	uint8_t *trailer =
		put_bytes(put_header(frame, FRAME_SIGNED, body.len), body.data, body.len);

	memcpy(trailer, pqmqtt_image_find(before.data, IMAGE_SITE_MLDSA_KEY).data, KEY_HEADER);
	trailer[2] ^= flags & OTHER_KEY;
	verified = false;
	handed_over = 0;
	device.platform.command = flags & NO_APPLICATION ? NULL : application;
	publisher->contact.phase = PHASE_LIVE;
	if ((flags & ON_TRIAL) == ON_TRIAL) {
		managed.manager.update.order.phase = PQMQTT_UPDATE_TRIAL;
	}

	const int ret = pqmqtt_take_command(publisher,
					    (struct pqmqtt_span){frame + FRAME_HEADER, body.len});

	if (ret == 0) {
		CHECK(verified && !busy && (flags & (OTHER_KEY | WORN)) == 0);
		CHECK(body.len >= 8 && body.data[0] == 0x09 &&
		      get16(body.data + 1) == body.len - 3);
		CHECK(manager->slot.counter == get32(body.data + 3));
		CHECK(manager->slot.counter > counter && manager->slot.counter > 1);
		CHECK(handed_over <= (body.data[7] == 3));
		CHECK((flags & ON_TRIAL) != ON_TRIAL || (body.data[7] != 4 && body.data[7] != 5));
	} else {
		CHECK(manager->slot.counter == counter && handed_over == 0);
	}
	check_change(before.data,
		     ret == 0 && (manager->slot.outcome == OUTCOME_DONE || body.data[7] == 4)
			     ? body.data[7]
			     : 0);
	go_on();
	CHECK(publisher->provision->image ==
	      (pqmqtt_is_on_trial(publisher) ? manager->draft : manager->image));
	CHECK(publisher->provision->settings.mode == 0 || publisher->provision->settings.mode == 2);
	free(frame);
	free(before.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct block expanded = recipe_expand(data, size);
	struct pqmqtt_span input = block_span(expanded);
	struct pqmqtt_tlv part;

	device = first_device;
	managed = first_managed;
	for (size_t i = 0; i < COMMANDS_MAX && take_part(&input, &part); i++) {
		flags = part.tag;
		(flags & PIECE ? deliver_piece : deliver)(part.value);
	}
	free(expanded.data);
	return 0;
}
