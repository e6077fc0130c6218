/* SPDX-License-Identifier: Apache-2.0 */

/** @file The problems that links share. */

#include "../link.h"

const struct problem pqmqtt_no_ssid = {
	STEP_WIFI, "no Wi-Fi network is provisioned: provision the board with one"};
const struct problem pqmqtt_no_wifi = {
	STEP_WIFI, "cannot join the Wi-Fi network: check its name, password and range"};
const struct problem pqmqtt_wifi_lost = {
	STEP_WIFI, "the Wi-Fi network is lost: check the access point if this goes on"};
const struct problem pqmqtt_no_address = {
	STEP_BROKER, "cannot resolve the broker's name: check it, or use its address"};
const struct problem pqmqtt_no_broker = {
	STEP_BROKER, "cannot reach the broker: check that it runs, and its address"};
