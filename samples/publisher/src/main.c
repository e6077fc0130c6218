/* SPDX-License-Identifier: Apache-2.0 */

/** @file Publishes a value, which the site can set with a command of one byte. */

#include <pqmqtt/client.h>

static atomic_t level = ATOMIC_INIT(21);

static int on_command(const uint8_t *data, size_t len, void *user_data)
{
	static const char usage[] = "give one byte";

	if (len != 1) {
		(void)pqmqtt_client_reply(usage, sizeof(usage) - 1);
		return -EINVAL;
	}
	atomic_set(&level, data[0]);
	return 0;
}

static void on_event(const struct pqmqtt_client_event *event, void *user_data)
{
	if (event->type == PQMQTT_CLIENT_DELIVERED) {
		printk("delivered %u:%u\n", event->boot, event->count);
	}
}

int main(void)
{
	const struct pqmqtt_client_config config = {.on_event = on_event, .on_command = on_command};
	struct pqmqtt_client_status status;
	int ret = pqmqtt_client_start(&config);

	pqmqtt_client_get_status(&status);
	if (ret < 0) {
		printk("idle: %s\n", status.problem);
		return 0;
	}
	while (true) {
		int64_t value = (int64_t)atomic_get(&level) * 1000000;

		if (status.ready &&
		    pqmqtt_client_submit_number(PQMQTT_TEMPERATURE, 0, value, K_SECONDS(1)) < 0) {
			printk("a sample is lost\n");
		}
		k_sleep(K_MSEC(status.interval_ms));
		pqmqtt_client_get_status(&status);
	}
}
