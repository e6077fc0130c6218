/* SPDX-License-Identifier: Apache-2.0 */

#include "shell.h"

#include "../port.h"
#include "../settings.h"

#define ROW "%-15s "

static void show(const struct shell *sh, const char *label, const char *text)
{
	shell_print(sh, ROW "%s", label, text);
}

static void show_number(const struct shell *sh, const char *label, uint32_t value, const char *unit)
{
	shell_print(sh, ROW "%u%s", label, value, unit);
}

/* Anything but printable ASCII could steer the terminal. */
static void show_escaped(const struct shell *sh, const char *label, const char *text)
{
	shell_fprintf(sh, SHELL_NORMAL, ROW "%s", label, *text == '\0' ? "(none)" : "");
	for (const uint8_t *at = (const uint8_t *)text; *at != '\0'; at++) {
		shell_fprintf(sh, SHELL_NORMAL, IN_RANGE(*at, ' ', '~') ? "%c" : "\\x%02x", *at);
	}
	shell_fprintf(sh, SHELL_NORMAL, "\n");
}

static const char *presence(const char *secret)
{
	return *secret != '\0' ? "(set)" : "(none)";
}

static int show_status(const struct shell *sh, size_t argc, char **argv)
{
	struct pqmqtt_client_status status;
	int32_t rssi;

	if (!pqmqtt_shell_is_running(sh)) {
		return -ENODEV;
	}
	pqmqtt_client_get_status(&status);
	show(sh, "device", status.name);
	show_number(sh, "uptime", (uint32_t)(pqmqtt_client_uptime_us() / USEC_PER_SEC), " s");
	show(sh, "broker", status.connected ? "connected" : "not connected");
	if (status.connected && pqmqtt_link_rssi(&rssi)) {
		shell_print(sh, ROW "%d dBm", "signal", rssi);
	}
	show(sh, "session", status.session ? "confirmed" : "none");
	show(sh, "sampling", status.ready ? "yes" : "waits for the first session");
	show_number(sh, "backlog", status.backlog, "");
	show_number(sh, "delivered", status.delivered, "");
	show_number(sh, "overflowed", status.overflowed, "");
	show_number(sh, "refused", status.refused, "");
	show_number(sh, "reconnects", status.reconnects, "");
	show(sh, "problem", status.problem != NULL ? status.problem : "none");
	return 0;
}

static void show_network(const struct shell *sh, const struct pqmqtt_provision *provision)
{
	show_escaped(sh, "prefix", provision->prefix);
	show_escaped(sh, "ssid", provision->wifi_ssid);
	show(sh, "wifi-password", presence(provision->wifi_password));
	show_escaped(sh, "broker", provision->broker_host);
	show_number(sh, "port", provision->broker_port, "");
	show_escaped(sh, "user", provision->broker_user);
	show(sh, "broker-password", presence(provision->broker_password));
	show_number(sh, "keepalive", provision->settings.keepalive_s, " s");
}

static void show_security(const struct shell *sh, const struct pqmqtt_provision *provision)
{
	shell_print(sh, ROW "ML-DSA-%x", "signature", provision->mldsa);
	shell_print(sh, ROW "ML-KEM-%u%s", "kem", 256U * provision->mlkem,
		    provision->hybrid ? " with X25519" : "");
	show_number(sh, "key-id", provision->key_id, "");
	shell_fprintf(sh, SHELL_NORMAL, "%-15s", "modes");
	for (int mode = 0; mode < PQMQTT_MODE_COUNT; mode++) {
		if (IS_BIT_SET(provision->modes, mode)) {
			shell_fprintf(sh, SHELL_NORMAL, " %s", pqmqtt_mode_name(mode));
		}
	}
	shell_fprintf(sh, SHELL_NORMAL, "\n");
}

#define SHOW_SETTING(tag, member, least, most, value, label, unit)                                 \
	if (sizeof(label) > 1) {                                                                   \
		show_number(sh, label, settings->member, unit);                                    \
	}

static void show_sending(const struct shell *sh, const struct pqmqtt_settings *settings)
{
	show(sh, "mode", pqmqtt_mode_name(settings->mode));
	PQMQTT_SETTINGS(SHOW_SETTING)
	show(sh, "when-full", settings->refuse_when_full ? "refuse" : "drop-oldest");
}

static int show_settings(const struct shell *sh, size_t argc, char **argv)
{
	struct pqmqtt_provision provision;

	if (!pqmqtt_shell_is_running(sh)) {
		return -ENODEV;
	}
	pqmqtt_settings_copy(&provision);
	show(sh, "device", provision.name);
	show_network(sh, &provision);
	show_security(sh, &provision);
	show_sending(sh, &provision.settings);
	pqc_wipe(&provision, sizeof(provision));
	return 0;
}

SHELL_STATIC_SUBCMD_SET_CREATE(
	commands,
	SHELL_CMD_ARG(doctor, NULL, "Connect afresh, and name the first step that fails",
		      pqmqtt_shell_doctor, 1, 0),
	SHELL_CMD_ARG(keys, NULL, "Print the public keys", pqmqtt_shell_keys, 1, 0),
	SHELL_CMD_ARG(settings, NULL, "Print the settings in force", show_settings, 1, 0),
	SHELL_CMD_ARG(status, NULL, "Print the link's and the outbox's state", show_status, 1, 0),
	SHELL_SUBCMD_SET_END);

SHELL_CMD_REGISTER(pqmqtt, &commands, "Post-quantum telemetry", NULL);
