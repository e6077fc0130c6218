/* SPDX-License-Identifier: Apache-2.0 */

/* What comes from the modem: words, which esp_client.c waits for, and the broker's bytes. */

#include "esp_stream.h"

#include <errno.h>
#include <string.h>

/* The modem writes its data without a pause, so after this long the rest is not coming. */
#define DATA_GAP_US 200000

void pqmqtt_esp_break(struct esp_client *esp, int error)
{
	esp->broken = error;
	esp->unread = false;
	esp->unread_us = ESP_NEVER;
	esp->start = 0;
	esp->end = 0;
}

/* The bytes that follow have stood in for the lost ones, so an awaited OK may be gone. */
static void lose_data(struct esp_client *esp)
{
	esp->incoming = 0;
	esp->after_data = false;
	esp->heard |= esp->passive ? ESP_REFUSED : 0;
	pqmqtt_esp_break(esp, -EIO);
}

uint64_t pqmqtt_esp_watch_data(struct esp_client *esp, uint64_t now_us)
{
	if (esp->incoming > 0 && now_us >= esp->incoming_us + DATA_GAP_US) {
		lose_data(esp);
	}
	return esp->incoming > 0 ? esp->incoming_us + DATA_GAP_US : ESP_NEVER;
}

/* After the broker's close, its last bytes still count. After any other end, none do. */
static bool takes_data(const struct esp_client *esp)
{
	return esp->broken == 0 || esp->broken == -ECONNRESET;
}

static void keep(struct esp_client *esp, const uint8_t *data, size_t len)
{
	uint8_t *buffer = esp->config.buffer;

	if (len > esp->config.buffer_size - esp->end) {
		memmove(buffer, &buffer[esp->start], esp->end - esp->start);
		esp->end -= esp->start;
		esp->start = 0;
	}
	if (len > esp->config.buffer_size - esp->end) {
		pqmqtt_esp_break(esp, -ENOBUFS);
		return;
	}
	memcpy(&buffer[esp->end], data, len);
	esp->end += len;
}

static void take_word(struct esp_client *esp, enum esp_word word)
{
	const uint16_t number = esp->parser.number;

	esp->heard |= word;
	switch (word) {
	case ESP_READY:
		esp->trusted = false;
		pqmqtt_esp_break(esp, -ENODEV);
		break;
	case ESP_WIFI_LEFT:
		esp->joined = false;
		esp->broken = esp->broken != 0 ? esp->broken : -ECONNRESET;
		break;
	case ESP_CLOSED:
		/* AT 1.7 says so at once, and keeps what is unread: a refused login, for one. */
		if (esp->broken == 0) {
			esp->broken = -ECONNRESET;
			esp->unread = esp->passive;
		}
		break;
	case ESP_NOISE:
		/* The broker's bytes have lost their header, or the modem is restarting. */
		if (esp->broken == 0) {
			lose_data(esp);
		}
		break;
	case ESP_NOTICE:
		esp->unread = esp->passive && takes_data(esp);
		break;
	case ESP_DATA:
		esp->incoming = number;
		esp->after_data = esp->passive;
		break;
	case ESP_TAKEN:
		esp->taken = number;
		break;
	case ESP_VERSION:
		esp->version = number;
		break;
	case ESP_ADDRESS:
		memcpy(esp->address, esp->parser.line, sizeof(esp->address));
		break;
	case ESP_SIGNAL:
		esp->rssi = (int16_t)-number;
		break;
	default:
		break;
	}
}

void pqmqtt_esp_hear(struct esp_client *esp, const uint8_t *data, size_t len, uint64_t now_us)
{
	while (len > 0) {
		size_t used = esp->incoming < len ? esp->incoming : len;

		if (used > 0) {
			esp->incoming -= used;
			if (takes_data(esp)) {
				keep(esp, data, used);
			}
		} else if (esp->after_data && *data != '\r') {
			lose_data(esp);
		} else {
			used = 1;
			esp->after_data = false;
			take_word(esp, pqmqtt_esp_parse(&esp->parser, *data));
		}
		data += used;
		len -= used;
		esp->incoming_us = now_us;
	}
}

bool pqmqtt_esp_is_readable(const struct esp_client *esp)
{
	return esp->start < esp->end || (esp->broken != 0 && !esp->unread);
}

int pqmqtt_esp_read(struct esp_client *esp, uint8_t *data, size_t len)
{
	const size_t held = esp->end - esp->start;

	if (held == 0) {
		return pqmqtt_esp_is_readable(esp) ? esp->broken : -EAGAIN;
	}
	len = len < held ? len : held;
	memcpy(data, &esp->config.buffer[esp->start], len);
	esp->start += len;
	return (int)len;
}
