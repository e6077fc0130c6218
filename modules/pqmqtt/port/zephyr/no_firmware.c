/* SPDX-License-Identifier: Apache-2.0 */

/** @file Stands in for firmware.c in a build that cannot be updated. */

#include "port.h"

void pqmqtt_firmware_started(void)
{
}

bool pqmqtt_firmware_version(uint32_t *version)
{
	*version = APPLICATION_VERSION;
	return *version != 0;
}

void pqmqtt_firmware_log(const struct pqmqtt_event *event)
{
}
