/* SPDX-License-Identifier: Apache-2.0 */

#include "shell.h"

#include <pqmqtt/client.h>

bool pqmqtt_shell_is_running(const struct shell *sh)
{
	struct pqmqtt_client_status status;

	pqmqtt_client_get_status(&status);
	if (status.name[0] == '\0') {
		shell_error(sh, "idle: %s",
			    status.problem != NULL ? status.problem
						   : "the publisher has not started yet");
	}
	return status.name[0] != '\0';
}
