/* SPDX-License-Identifier: Apache-2.0 */

/** @file The log module, in a file of its own so that logging ties no file to another. */

#include <zephyr/logging/log.h>

LOG_MODULE_REGISTER(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);
