/* SPDX-License-Identifier: Apache-2.0 */

/*
 * An operation is a list of steps. A step does one thing, and then waits for one of its words or
 * for its time to run out.
 *
 * A modem that lets a command go unanswered is no longer trusted, and the next open resets it. It
 * may then be at any of our rates, and in the middle of a send, where it takes commands as data. So
 * each rate gets filler for a whole send and then AT+RST, while the reset pin is held.
 */

#include "esp_steps.h"
#include "esp_stream.h"

#include <errno.h>
#include <string.h>

#define US_OF_MS(ms) ((uint64_t)(ms)*1000U)

/* A modem can answer commands and still be unable to join or connect. */
#define FAILURES_BEFORE_RESET 4

#define BUSY_RETRY_US US_OF_MS(200)
#define RAISE_RATE_US US_OF_MS(3600000)
/* A notice is given once. If none follows a send, ask: it may have been lost. */
#define NOTICE_US     US_OF_MS(500)
#define FILLER_BYTES  128

enum stage {
	UNSTARTED,
	FILLING,
	WRITTEN,
	WAITING,
	REPEATED,
};

static const struct esp_step *const steps = pqmqtt_esp_steps;

static const uint8_t to_open[] = {
	PING,    HOLD,     TUNE,    FILL,     RESTART,  RELEASE,   GREET,   NO_ECHO,
	VERSION, NO_STORE, STATION, NO_SLEEP, LINKS,    NO_SENDER, PASSIVE, RATE,
	RETUNE,  CHECK,    JOIN,    LOOK_UP,  NO_DELAY, CONNECT,   END,
};
static const uint8_t to_tend[] = {RATE, RETUNE, CHECK, SIGNAL, END};
static const uint8_t to_send[] = {ANNOUNCE, PIECE, SENT, END};
static const uint8_t to_fetch[] = {FETCH, END};
static const uint8_t to_close[] = {FEED, SETTLE, CLOSE, END};
static const uint8_t to_rest[] = {END};

static uint32_t slower(const struct esp_client *esp, uint32_t rate)
{
	return rate / 2 > esp->config.start_rate ? rate / 2 : esp->config.start_rate;
}

static void slow_down(struct esp_client *esp, uint64_t now_us)
{
	if (!esp->config.fixed_rate) {
		esp->wanted_rate = slower(esp, esp->wanted_rate);
		esp->raise_rate_us = now_us + RAISE_RATE_US;
	}
}

static void speed_up(struct esp_client *esp, uint64_t now_us)
{
	uint32_t rate = esp->config.rate;

	if (esp->wanted_rate < rate && now_us >= esp->raise_rate_us) {
		while (slower(esp, rate) > esp->wanted_rate) {
			rate = slower(esp, rate);
		}
		esp->wanted_rate = rate;
		esp->raise_rate_us = now_us + RAISE_RATE_US;
	}
}

static int distrust(struct esp_client *esp, int error)
{
	esp->trusted = false;
	pqmqtt_esp_break(esp, error);
	return error;
}

static bool is_needed(struct esp_client *esp, enum step step)
{
	if (step == HOLD) {
		esp->setting_up = !esp->trusted;
	}
	if (((steps[step].flags & IN_SETUP) != 0 && !esp->setting_up) ||
	    ((steps[step].flags & ON_2X) != 0 && !is_2x(esp))) {
		return false;
	}
	switch (step) {
	case PING:
	case CLOSE:
		return esp->trusted;
	case RATE:
	case RETUNE:
	case CHECK:
		return esp->told_rate != esp->wanted_rate;
	case JOIN:
		return !esp->joined;
	case LOOK_UP:
		return !pqmqtt_esp_is_address(esp->provision->broker_host);
	case FEED:
	case SETTLE:
		return esp->trusted && esp->starved;
	default:
		return true;
	}
}

/* What keeps a step from starting, or 0. */
static int obstacle(const struct esp_client *esp, enum step step)
{
	if (step > GREET && !esp->trusted) {
		return -ENODEV;
	}
	switch (step) {
	case JOIN:
		if (esp->provision->wifi_ssid[0] == '\0') {
			return -ENOENT;
		}
		return pqmqtt_esp_can_compose(esp, step) ? 0 : -ENETDOWN;
	case LOOK_UP:
		return pqmqtt_esp_can_compose(esp, step) ? 0 : -ENXIO;
	case ANNOUNCE:
		return esp->broken;
	default:
		return 0;
	}
}

/* Stops early if the modem has all that it waited for. The rest is a line that means nothing. */
static struct esp_action fill(struct esp_client *esp)
{
	struct esp_action action = {.type = ESP_WRITE, .text = esp->command, .len = FILLER_BYTES};

	if (esp->len >= (esp->long_fill ? ESP_LONG_PIECE_MAX : ESP_PIECE_MAX) ||
	    (esp->heard & ESP_TAKEN) != 0) {
		esp->stage = WRITTEN;
		return (struct esp_action){.type = ESP_WRITE, .text = "\r\n", .len = 2};
	}
	memset(esp->command, ' ', FILLER_BYTES);
	esp->len += FILLER_BYTES;
	return action;
}

static struct esp_action set_rate(struct esp_client *esp, uint32_t rate)
{
	esp->rate = rate;
	return (struct esp_action){.type = ESP_SET_RATE, .rate = rate};
}

static struct esp_action begin(struct esp_client *esp, enum step step)
{
	esp->stage = WRITTEN;
	switch (step) {
	case HOLD:
		esp->joined = false;
		esp->passive = false;
		esp->starved = false;
		esp->version = 0;
		esp->told_rate = 0;
		esp->failures = 0;
		esp->rate = esp->config.rate;
		return (struct esp_action){.type = ESP_HOLD_RESET};
	case TUNE:
		return set_rate(esp, esp->rate);
	case RETUNE:
		return set_rate(esp, esp->wanted_rate);
	case RELEASE:
		return (struct esp_action){.type = ESP_RELEASE_RESET};
	case FILL:
	case FEED:
		esp->stage = FILLING;
		esp->heard = 0;
		esp->len = 0;
		return fill(esp);
	case PIECE:
		esp->heard = 0;
		return (struct esp_action){.type = ESP_WRITE_PIECE, .len = esp->len};
	case SENT:
	case SETTLE:
		return (struct esp_action){.type = ESP_WAIT, .brief = true};
	case GREET:
		esp->trusted = true;
		esp->incoming = 0;
		break;
	case CONNECT:
		/* The broker's bytes, or its close, may come with the OK. */
		pqmqtt_esp_break(esp, 0);
		break;
	case FETCH:
		esp->unread = false;
		esp->unread_us = ESP_NEVER;
		break;
	default:
		break;
	}
	esp->heard = 0;
	return (struct esp_action){
		.type = ESP_WRITE, .text = esp->command, .len = pqmqtt_esp_compose(esp, step)};
}

static int conclude_send(struct esp_client *esp, enum step step, uint64_t now_us)
{
	const bool taken = (esp->heard & ESP_TAKEN) != 0;

	/* A modem that has missed bytes waits in silence. If they were the count's, it is wrong. */
	if (step == PIECE &&
	    (taken ? esp->taken != esp->len : (esp->heard & steps[PIECE].words) == 0)) {
		esp->starved = true;
		pqmqtt_esp_break(esp, -EIO);
		return -EIO;
	}
	if (step == SENT && (esp->heard & ESP_SENT) != 0) {
		if (esp->passive && esp->unread_us == ESP_NEVER) {
			esp->unread_us = now_us + NOTICE_US;
		}
	} else if (step == SENT || (step == ANNOUNCE && (esp->heard & ESP_PROMPT) == 0)) {
		/* The broker's last words may say why it closed, so the failure is left to reads.
		 */
		const bool last_words = esp->unread || esp->start < esp->end;

		esp->broken = esp->broken != 0 ? esp->broken : -ECONNRESET;
		return step == SENT && last_words ? 0 : esp->broken;
	}
	return 0;
}

/* Acts on a step's answer, or on the lack of one. Returns 0 to go on, or the operation's error. */
static int conclude(struct esp_client *esp, enum step step, uint64_t now_us)
{
	const bool answered = (esp->heard & steps[step].words) != 0;
	const bool agreed = (esp->heard & ANSWER) == ESP_OK;

	if ((step == RATE && answered && !agreed) || (step == CHECK && !answered)) {
		slow_down(esp, now_us);
		return distrust(esp, -EIO);
	}
	if (!answered && (steps[step].flags & UNHEEDED) == 0) {
		esp->long_fill = esp->long_fill || step == GREET;
		/* It may only be that nothing out there answers the modem. */
		return distrust(esp, step == CONNECT ? -ECONNREFUSED
				     : step == SENT  ? -ETIMEDOUT
						     : -ENODEV);
	}
	switch (step) {
	case PING:
		esp->trusted = esp->trusted && answered;
		return 0;
	case RESTART:
		if (esp->rate != esp->config.start_rate) {
			esp->rate = slower(esp, esp->rate);
			esp->step -= RESTART - HOLD;
		}
		return 0;
	case VERSION:
		esp->long_fill = esp->version >= ESP_LONG_PIECE_VERSION;
		return esp->version >= ESP_OLDEST_VERSION ? 0 : distrust(esp, -ENOTSUP);
	case PASSIVE:
		esp->passive = agreed;
		return 0;
	case CHECK:
		esp->told_rate = esp->rate;
		return 0;
	case JOIN:
		esp->joined = agreed;
		esp->rssi = 0;
		return agreed ? 0 : -ENETDOWN;
	case LOOK_UP:
		return agreed && esp->address[0] != '\0' ? 0 : -ENXIO;
	case CONNECT:
		esp->failures = agreed ? 0 : esp->failures;
		return agreed ? 0 : -ECONNREFUSED;
	case ANNOUNCE:
	case PIECE:
	case SENT:
		return conclude_send(esp, step, now_us);
	case FETCH:
		/* A full read may have left bytes behind, and not every version says so again. */
		esp->unread = esp->unread || esp->end == esp->len;
		return 0;
	case CLOSE:
		/* Only now is it clear that the line lost bytes, and not that the modem restarted.
		 */
		if (esp->broken == -EIO) {
			slow_down(esp, now_us);
		}
		esp->starved = false;
		return 0;
	default:
		return agreed || (steps[step].flags & (OPTIONAL | UNHEEDED)) != 0
			       ? 0
			       : distrust(esp, -ENODEV);
	}
}

static void start(struct esp_client *esp, const uint8_t *list)
{
	esp->step = list;
	esp->stage = UNSTARTED;
	esp->result = 0;
}

static void go_on(struct esp_client *esp, int error)
{
	if (error == 0) {
		esp->step++;
		esp->stage = UNSTARTED;
		return;
	}
	if (esp->provision != NULL) {
		pqmqtt_esp_break(esp, -ENOTCONN);
		if (error != -ENOENT && ++esp->failures >= FAILURES_BEFORE_RESET) {
			esp->trusted = false;
		}
	}
	start(esp, to_rest);
	esp->result = error;
}

struct esp_action pqmqtt_esp_next(struct esp_client *esp, uint64_t now_us)
{
	const uint64_t data_us = pqmqtt_esp_watch_data(esp, now_us);

	for (enum step step = *esp->step; step != END; step = *esp->step) {
		uint64_t until_us;

		if (esp->stage == UNSTARTED) {
			const bool needed = is_needed(esp, step);
			const int error = needed ? obstacle(esp, step) : 0;

			if (!needed || error < 0) {
				go_on(esp, error);
				continue;
			}
			return begin(esp, step);
		}
		if (esp->stage == FILLING) {
			return fill(esp);
		}
		if (esp->stage != WAITING) {
			if (step == JOIN) {
				pqc_wipe(esp->command, sizeof(esp->command));
			}
			if (esp->stage == WRITTEN) {
				esp->deadline_us = now_us + US_OF_MS(steps[step].ms);
			}
			esp->asked_us = now_us;
			esp->stage = WAITING;
		}
		if (step > GREET && !esp->trusted) {
			go_on(esp, -ENODEV);
			continue;
		}
		if ((esp->heard & steps[step].words) != 0 || now_us >= esp->deadline_us) {
			go_on(esp, conclude(esp, step, now_us));
			continue;
		}
		until_us = esp->deadline_us;
		if ((esp->heard & ESP_BUSY) != 0 && steps[step].text != NULL && step != RESTART) {
			until_us = esp->asked_us + BUSY_RETRY_US;
			if (now_us >= until_us) {
				const struct esp_action again = begin(esp, step);

				esp->stage = REPEATED;
				return again;
			}
		}
		return (struct esp_action){
			.type = ESP_WAIT,
			.until_us = until_us < data_us ? until_us : data_us,
			.brief = (steps[step].flags & BRIEF) != 0,
		};
	}
	esp->provision = NULL;

	const uint64_t fetch_us = esp->start == esp->end ? esp->unread_us : ESP_NEVER;

	return (struct esp_action){.type = ESP_DONE,
				   .until_us = fetch_us < data_us ? fetch_us : data_us};
}

void pqmqtt_esp_init(struct esp_client *esp, const struct esp_config *config)
{
	*esp = (struct esp_client){
		.config = *config,
		.rate = config->start_rate,
		.wanted_rate = config->rate,
		.step = to_rest,
	};
	pqmqtt_esp_break(esp, -ENOTCONN);
}

void pqmqtt_esp_open(struct esp_client *esp, const struct pqmqtt_provision *provision)
{
	esp->provision = provision;
	esp->address[0] = '\0';
	pqmqtt_esp_break(esp, -ENOTCONN);
	start(esp, to_open);
}

void pqmqtt_esp_close(struct esp_client *esp)
{
	pqmqtt_esp_break(esp,
			 esp->broken == 0 || esp->broken == -ECONNRESET ? -ENOTCONN : esp->broken);
	start(esp, to_close);
}

void pqmqtt_esp_send(struct esp_client *esp, size_t len)
{
	esp->len = len;
	start(esp, to_send);
}

void pqmqtt_esp_fetch(struct esp_client *esp, uint64_t now_us)
{
	if ((esp->unread || now_us >= esp->unread_us) && esp->start == esp->end) {
		esp->start = 0;
		esp->end = 0;
		esp->len = esp->config.buffer_size < ESP_PIECE_MAX ? esp->config.buffer_size
								   : ESP_PIECE_MAX;
		start(esp, to_fetch);
	}
}

void pqmqtt_esp_tend(struct esp_client *esp, uint64_t now_us)
{
	speed_up(esp, now_us);
	start(esp, to_tend);
}
