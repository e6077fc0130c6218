/* SPDX-License-Identifier: Apache-2.0 */

/** @file The `pqmqtt` shell commands (docs/guide/firmware.md). */

#ifndef PQMQTT_ZEPHYR_SHELL_H_
#define PQMQTT_ZEPHYR_SHELL_H_

#include <zephyr/shell/shell.h>

/** False, after saying why, if the library is idle. */
bool pqmqtt_shell_is_running(const struct shell *sh);

int pqmqtt_shell_keys(const struct shell *sh, size_t argc, char **argv);
int pqmqtt_shell_doctor(const struct shell *sh, size_t argc, char **argv);

#endif /* PQMQTT_ZEPHYR_SHELL_H_ */
