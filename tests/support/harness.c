/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The real publisher on modelled flash and a simulated clock, driven through a pipe by harness.py.
 *
 *   request  command(1) | uptime(8) | a(8) | b(8) | c(8) | len(4) | data
 *   answer   records of kind(1) | len(4) | value, of which RECORD_RESULT is the last
 *
 * Each buffer has exactly the size that the interface promises, so that ASan sees any overrun.
 */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <pqmqtt/psa.h>
#include <pqmqtt/update.h>
#include <psa/crypto.h>

#include "bytes.h"
#include "nor.h"

#define REQUEST_BYTES 37
#define COMMITMENTS   6
#define TRIAL_MS      300000
/* More turns than this in one pump is a publisher that never rests. */
#define TURNS_MAX     1000

enum command {
	COMMAND_CHIP,
	COMMAND_BOOT,
	COMMAND_CLOSE,
	COMMAND_SUBMIT,
	COMMAND_FLUSH,
	COMMAND_LINK,
	COMMAND_RECEIVE,
	COMMAND_NEXT,
	COMMAND_SENT,
	COMMAND_IDLE,
	COMMAND_PUMP,
	COMMAND_NOISE,
	COMMAND_CUT,
	COMMAND_WIPE,
	COMMAND_LOSE_WRITES,
	COMMAND_FAIL_READS,
	COMMAND_HEALTH,
	COMMAND_READ_FLASH,
	COMMAND_WRITE_FLASH,
	COMMAND_ENCAPSULATE,
	COMMAND_SET_TIME,
	COMMAND_FIRMWARE,
	COMMAND_PUT_OFF,
	COMMAND_SSID,
};

enum record {
	RECORD_RESULT,
	RECORD_EVENT,
	RECORD_FRAME,
	RECORD_SEAL,
	RECORD_DATA,
	RECORD_COMMAND,
	RECORD_BOOT_LOADER,
};

/* What the core asks of the board. harness.py plays the boot loader. */
enum request_of_board {
	BOARD_RESTART,
	BOARD_TRIAL,
	BOARD_CONFIRM,
};

enum noise {
	NOISE_SEEDED,
	NOISE_STUCK,
	NOISE_FAILING,
};

struct request {
	uint8_t command;
	uint64_t a;
	uint64_t b;
	uint64_t c;
	uint8_t *data;
	size_t len;
};

static struct nor *chip;
static uint64_t uptime;
static uint64_t noise_state;
static enum noise noise_kind;
static uint8_t *image;
static uint8_t *uplink;
static struct pqmqtt_crypto crypto;
static struct pqmqtt_platform platform;
static struct pqmqtt_provision provision;
static struct pqmqtt_config config;
static struct pqmqtt_publisher *publisher;
static struct pqmqtt_firmware firmware;
static uint32_t reset_cause;
static bool put_off;
static uint8_t reply[PQMQTT_REPLY_MAX];
static size_t reply_len;

static void *allocate(size_t size)
{
	void *memory = malloc(size > 0 ? size : 1);

	if (memory == NULL) {
		abort();
	}
	return memset(memory, 0xA5, size);
}

/* What the code does after the power has failed never happened. */
static void tell(enum record kind, const uint8_t *head, const uint8_t *head_end, const void *data,
		 size_t len)
{
	const size_t head_len = (size_t)(head_end - head);
	uint8_t prefix[5];

	if (chip->off && kind != RECORD_RESULT && kind != RECORD_DATA) {
		return;
	}
	put32(put8(prefix, kind), (uint32_t)(head_len + len));
	fwrite(prefix, 1, sizeof(prefix), stdout);
	fwrite(head, 1, head_len, stdout);
	if (len > 0) {
		fwrite(data, 1, len, stdout);
	}
}

static uint64_t read_uptime(void *context)
{
	(void)context;
	return uptime;
}

static int read_noise(void *context, uint8_t *out, size_t len)
{
	(void)context;
	for (size_t i = 0; i < len; i++) {
		out[i] = noise_kind == NOISE_SEEDED ? (uint8_t)nor_random(&noise_state) : 0x55;
	}
	return noise_kind == NOISE_FAILING ? -EIO : 0;
}

static void tell_event(void *context, const struct pqmqtt_event *event)
{
	uint8_t bytes[13];

	(void)context;
	tell(RECORD_EVENT, bytes,
	     put32(put32(put32(put8(bytes, event->type), event->boot), event->count),
		   event->samples),
	     NULL, 0);
}

/* The application refuses an empty command, and replies to one that starts with ? with the rest. */
static int tell_command(void *context, const uint8_t *data, size_t len)
{
	(void)context;
	tell(RECORD_COMMAND, data, data + len, NULL, 0);
	reply_len = len > 0 && len <= 1 + sizeof(reply) && data[0] == '?' ? len - 1 : 0;
	memcpy(reply, data + 1, reply_len);
	return len > 0 ? 0 : -EINVAL;
}

static size_t give_reply(void *context, uint8_t out[PQMQTT_REPLY_MAX])
{
	(void)context;
	memcpy(out, reply, reply_len);
	return reply_len;
}

static int ask_board(uint8_t request)
{
	tell(RECORD_BOOT_LOADER, &request, &request + 1, NULL, 0);
	return chip->off ? -EIO : 0;
}

static void restart(void *context)
{
	(void)context;
	(void)ask_board(BOARD_RESTART);
	chip->off = true;
}

static bool may_restart(void *context)
{
	(void)context;
	return !put_off;
}

static int request_trial(void *context)
{
	(void)context;
	return ask_board(BOARD_TRIAL);
}

static int confirm(void *context)
{
	(void)context;
	return ask_board(BOARD_CONFIRM);
}

static bool read_health(void *context, enum pqmqtt_health_field field, uint32_t *value)
{
	(void)context;
	*value = field == PQMQTT_HEALTH_VERSION ? firmware.version : reset_cause;
	return field == PQMQTT_HEALTH_VERSION || field == PQMQTT_HEALTH_RESET_CAUSE;
}

/* For the next boot. a: the version. b: on trial. c: the reset's cause. data: the fingerprint. */
static void set_firmware(const struct request *request)
{
	static uint8_t fingerprint[PQMQTT_FINGERPRINT_BYTES];

	firmware.capacity = firmware.spare.sector_count * firmware.spare.sector_size;
	firmware.version = (uint32_t)request->a;
	firmware.on_trial = request->b != 0;
	firmware.trial_ms = TRIAL_MS;
	firmware.board = "harness";
	firmware.fingerprint = memcpy(fingerprint, request->data, sizeof(fingerprint));
	firmware.check_ecdsa = pqmqtt_psa_check_ecdsa;
	firmware.request_trial = request_trial;
	firmware.confirm = confirm;
	platform.health = read_health;
	reset_cause = (uint32_t)request->c;
}

static int seal_and_tell(const uint8_t key[PQMQTT_KEY_BYTES],
			 const uint8_t nonce[PQMQTT_NONCE_BYTES], const uint8_t *aad,
			 size_t aad_len, uint8_t *data, size_t len)
{
	tell(RECORD_SEAL, key, key + PQMQTT_KEY_BYTES, nonce, PQMQTT_NONCE_BYTES);
	return pqmqtt_psa_crypto.seal(key, nonce, aad, aad_len, data, len);
}

/* For the way of two cores: what a port would have sent during the seal, and of what frame. */
static uint8_t early[PQMQTT_UPLINK_MAX];
static size_t early_len;
static const struct pqmqtt_outgoing *building;
static struct pqmqtt_outgoing announced;

static void send_early(void *context, const uint8_t *end)
{
	(void)context;
	if (early_len == 0) {
		announced = *building;
	}
	memcpy(&early[early_len], &uplink[early_len], (size_t)(end - uplink) - early_len);
	early_len = (size_t)(end - uplink);
}

static int seal_in_parts(const uint8_t key[PQMQTT_KEY_BYTES],
			 const uint8_t nonce[PQMQTT_NONCE_BYTES], const uint8_t *aad,
			 size_t aad_len, uint8_t *data, size_t len, pqmqtt_progress sealed,
			 void *context)
{
	const int ret = seal_and_tell(key, nonce, aad, aad_len, data, len);

	sealed(context, data + len);
	return ret;
}

static bool help_at_once(void *context, struct pqc_mldsa_race *race)
{
	(void)context;
	pqc_mldsa_help(race);
	return true;
}

static bool has_helped(void *context)
{
	(void)context;
	return true;
}

/*
 * a: the seed. b: the sector's size, then the write size. c: the state's and outbox's sectors.
 * data: the sectors of the settings and of a spare slot, which come last.
 */
static void make_chip(const struct request *request)
{
	static const uint8_t unique_id[] = {0xE6, 0x60, 0x58, 0x38, 0x83, 0x2B, 0x4F, 0x21};
	const uint32_t state = (uint32_t)(request->c >> 32);
	const uint32_t outbox = (uint32_t)request->c;
	const uint32_t settings = request->len > 0 ? request->data[0] : 0;
	const uint32_t spare = request->len > 1 ? request->data[1] : 0;

	chip = nor_create((uint32_t)(request->b >> 32), state + outbox + settings + spare,
			  (uint8_t)request->b, request->a);
	noise_state = ~request->a;
	crypto = pqmqtt_psa_crypto;
	crypto.seal = seal_and_tell;
	platform = (struct pqmqtt_platform){.uptime_us = read_uptime,
					    .noise = read_noise,
					    .event = tell_event,
					    .command = tell_command,
					    .reply = give_reply,
					    .restart = restart,
					    .may_restart = may_restart,
					    .crypto = &crypto,
					    .state = nor_region(chip, 0, state),
					    .outbox = nor_region(chip, state, outbox),
					    .unique_id = unique_id,
					    .unique_id_len = sizeof(unique_id)};
	if (settings > 0) {
		platform.settings = nor_region(chip, state + outbox, settings);
	}
	if (spare > 0) {
		firmware.spare = nor_region(chip, state + outbox + settings, spare);
	}
}

static void lose_ram(void)
{
	free(config.memory);
	free(config.management_memory);
	config.management_memory = NULL;
	free(uplink);
	free(image);
	config.memory = NULL;
	uplink = NULL;
	image = NULL;
	publisher = NULL;
}

/* a: the way to sign. b: the uplink's size, or 0 for the least. c: 1 + operations until a cut. */
static int boot(const struct request *request)
{
	static const struct pqmqtt_signing *const ways[] = {
		&pqmqtt_sign_packed, &pqmqtt_sign_cached, &pqmqtt_sign_online, &pqmqtt_sign_dual};
	static const struct pqc_mldsa_helper helper = {help_at_once, has_helped, NULL};

	lose_ram();
	nor_power_up(chip);
	if (request->c > 0) {
		nor_cut_after(chip, request->c - 1, NOR_ANY_TEAR);
	}
	image = memcpy(allocate(request->len), request->data, request->len);

	int ret = pqmqtt_provision_parse(&provision, image, request->len);

	if (ret != 0) {
		return ret;
	}

	const size_t signing_bytes[] = {PQMQTT_SIGN_PACKED_BYTES(provision.mldsa),
					PQMQTT_SIGN_CACHED_BYTES(provision.mldsa),
					PQMQTT_SIGN_ONLINE_BYTES(provision.mldsa, COMMITMENTS),
					PQMQTT_SIGN_DUAL_BYTES(provision.mldsa)};

	platform.helper = &helper;
	platform.seal_in_parts = seal_in_parts;
	platform.sealed = ways[request->a] == &pqmqtt_sign_dual ? send_early : NULL;
	config = (struct pqmqtt_config){
		.provision = &provision,
		.platform = &platform,
		.signing = ways[request->a],
		.memory_size = PQMQTT_MEMORY_BYTES(provision.mlkem, signing_bytes[request->a]),
		.scratch_size = PQMQTT_SCRATCH_BYTES(provision.mldsa),
		.uplink_size = request->b > 0 ? request->b : PQMQTT_UPLINK_MIN(provision.mldsa)};
	if (platform.settings.sector_count > 0) {
		config.management = &pqmqtt_management;
		config.management_size = PQMQTT_MANAGEMENT_BYTES(provision.mldsa, provision.mlkem);
		config.management_memory = allocate(config.management_size);
		config.uplink_size = request->b > 0 ? request->b
						    : PQMQTT_MANAGED_UPLINK_MIN(provision.mldsa,
										provision.mlkem);
	}
	if (firmware.board != NULL) {
		config.updating = &pqmqtt_updating;
		config.firmware = &firmware;
	}
	config.memory = allocate(config.memory_size);
	config.scratch = allocate(config.scratch_size);
	uplink = allocate(config.uplink_size);
	ret = pqmqtt_publisher_init(&publisher, &config);
	free(config.scratch);
	return ret;
}

/* The frame's record ends with its struct pqmqtt_outgoing, which COMMAND_SENT brings back. */
static int next_frame(struct pqmqtt_outgoing *outgoing)
{
	static uint8_t bytes[19 + PQMQTT_UPLINK_MAX];

	building = outgoing;
	early_len = 0;

	const int ret = pqmqtt_publisher_next(publisher, uplink, outgoing);

	if (ret > 0 && early_len > 0) {
		memcpy(uplink, early, early_len);
		outgoing->len = announced.len;
		outgoing->qos = announced.qos;
	}
	building = NULL;
	if (ret > 0) {
		uint8_t *at =
			put16(put8(put16(bytes, outgoing->len), outgoing->qos), outgoing->samples);

		at = put8(put8(put32(put32(at, outgoing->boot), outgoing->count), outgoing->mode),
			  outgoing->attempts);
		at = put_bytes(put32(at, outgoing->stages.queue_us), uplink, outgoing->len);
		tell(RECORD_FRAME, bytes, at, outgoing, sizeof(*outgoing));
	}
	return ret;
}

/* A port's loop, with a link that takes every frame at once. */
static int pump(void)
{
	struct pqmqtt_outgoing outgoing;

	for (int turn = 0; turn < TURNS_MAX; turn++) {
		if (chip->off) {
			return 0;
		}
		if (next_frame(&outgoing) > 0) {
			pqmqtt_publisher_sent(publisher, &outgoing, uptime);
		} else if (!pqmqtt_publisher_idle(publisher)) {
			return 0;
		}
	}
	return -ELOOP;
}

static int call_publisher(const struct request *request)
{
	struct pqmqtt_outgoing outgoing;

	switch (request->command) {
	case COMMAND_CLOSE:
		pqmqtt_publisher_close(publisher);
		lose_ram();
		return 0;
	case COMMAND_SUBMIT:
		return pqmqtt_publisher_submit(publisher, request->a, request->data, request->len);
	case COMMAND_FLUSH:
		pqmqtt_publisher_flush(publisher);
		return 0;
	case COMMAND_SET_TIME:
		pqmqtt_publisher_set_time(publisher, request->a);
		return 0;
	case COMMAND_LINK:
		pqmqtt_publisher_link(publisher, request->a != 0);
		return 0;
	case COMMAND_RECEIVE:
		return pqmqtt_publisher_receive(publisher, request->b != 0 ? NULL : request->data,
						request->len, request->a);
	case COMMAND_NEXT:
		return next_frame(&outgoing);
	case COMMAND_SENT:
		memcpy(&outgoing, request->data, sizeof(outgoing));
		pqmqtt_publisher_sent(publisher, &outgoing, request->a);
		return 0;
	case COMMAND_IDLE:
		return pqmqtt_publisher_idle(publisher);
	case COMMAND_SSID: {
		const uint8_t *ssid =
			(const uint8_t *)pqmqtt_publisher_provision(publisher)->wifi_ssid;

		tell(RECORD_DATA, ssid, ssid + strlen((const char *)ssid), NULL, 0);
		return 0;
	}
	case COMMAND_PUMP:
		return pump();
	default:
		abort();
	}
}

/* a: the set. data: m, then the key. It lets a subscriber's half of a run follow from a seed. */
static int encapsulate(const struct request *request)
{
	const enum pqc_mlkem_set set = (enum pqc_mlkem_set)request->a;
	uint8_t secret[PQC_MLKEM_SECRET_BYTES];
	uint8_t ct[PQC_MLKEM_CT_BYTES(PQC_MLKEM_1024)];
	const int ret = pqc_mlkem_encaps(set, ct, secret, request->data + PQC_MLKEM_RANDOM_BYTES,
					 request->data);

	if (ret == 0) {
		tell(RECORD_DATA, secret, secret + sizeof(secret), ct, PQC_MLKEM_CT_BYTES(set));
	}
	return ret;
}

static int obey(const struct request *request)
{
	const uint8_t none = 0;

	switch (request->command) {
	case COMMAND_CHIP:
		make_chip(request);
		return 0;
	case COMMAND_BOOT:
		return boot(request);
	case COMMAND_NOISE:
		noise_kind = (enum noise)request->a;
		return 0;
	case COMMAND_CUT:
		nor_cut_after(chip, request->a, (enum nor_tear)request->b);
		return 0;
	case COMMAND_WIPE:
		lose_ram();
		nor_wipe(chip, (uint32_t)request->a, (uint32_t)request->b);
		return 0;
	case COMMAND_LOSE_WRITES:
		chip->writes_to_lose = (uint32_t)request->a;
		return 0;
	case COMMAND_FAIL_READS:
		chip->reads_to_fail = (uint32_t)request->a;
		return 0;
	case COMMAND_HEALTH:
		chip->health[request->a] = (uint8_t)request->b;
		return 0;
	case COMMAND_READ_FLASH:
		tell(RECORD_DATA, &none, &none, chip->cells,
		     (size_t)chip->sector_size * chip->sector_count);
		return 0;
	case COMMAND_WRITE_FLASH:
		lose_ram();
		nor_wipe(chip, 0, chip->sector_count);
		memcpy(chip->cells, request->data, request->len);
		return 0;
	case COMMAND_FIRMWARE:
		set_firmware(request);
		return 0;
	case COMMAND_PUT_OFF:
		put_off = request->a != 0;
		return 0;
	case COMMAND_ENCAPSULATE:
		return encapsulate(request);
	default:
		return publisher != NULL ? call_publisher(request) : -ENODEV;
	}
}

static void tell_result(int ret)
{
	struct pqmqtt_status status = {0};
	uint64_t deadline = PQMQTT_NEVER;
	uint64_t erases = 0;
	uint8_t bytes[96];

	if (chip->off) {
		lose_ram();
	}
	if (publisher != NULL) {
		pqmqtt_publisher_status(publisher, &status);
		deadline = pqmqtt_publisher_deadline(publisher);
	}
	for (uint32_t sector = 0; sector < chip->sector_count; sector++) {
		erases += chip->wear[sector];
	}

	const uint32_t counts[] = {status.boot,
				   status.count,
				   status.backlog,
				   status.delivered,
				   status.overflowed,
				   status.refused,
				   status.downlinks_dropped,
				   status.flash_errors,
				   status.noise_failures,
				   status.sessions,
				   status.reconnects};
	uint8_t *at = put8(put8(put32(bytes, (uint32_t)ret), publisher != NULL), chip->off);

	at = put32(put64(put64(put64(at, deadline), chip->operations), erases), chip->violations);
	for (size_t i = 0; i < sizeof(counts) / sizeof(counts[0]); i++) {
		at = put32(at, counts[i]);
	}
	tell(RECORD_RESULT, bytes, put8(put8(at, status.session), status.drained), NULL, 0);
	fflush(stdout);
}

int main(void)
{
	static char buffer[1 << 16];
	uint8_t bytes[REQUEST_BYTES];

	if (psa_crypto_init() != PSA_SUCCESS || setvbuf(stdout, buffer, _IOFBF, sizeof(buffer))) {
		return 1;
	}
	while (fread(bytes, sizeof(bytes), 1, stdin) == 1) {
		struct request request = {
			bytes[0], get64(bytes + 9), get64(bytes + 17), get64(bytes + 25),
			NULL,     get32(bytes + 33)};

		uptime = get64(bytes + 1);
		request.data = allocate(request.len);
		if (fread(request.data, 1, request.len, stdin) != request.len ||
		    (chip == NULL) != (request.command == COMMAND_CHIP)) {
			abort();
		}
		tell_result(obey(&request));
		free(request.data);
	}
	return 0;
}
