/* SPDX-License-Identifier: Apache-2.0 */

/* Readings as a line of text, such as `temperature=21.5 voltage.1=3.3 opaque=00ff`. */

#ifndef PQMQTT_POSIX_LINE_H_
#define PQMQTT_POSIX_LINE_H_

#include <pqmqtt/readings.h>

#define LINE_FAILED_SIZE 200

/*
 * Reads a decimal number exactly, with any exponent, rounding beyond six places. Returns 0, -ERANGE
 * for nan, an infinity or a number that is too large, or -EINVAL for other text.
 */
int parse_millionths(const char *text, int64_t *millionths);

/*
 * Adds a line's readings, and cuts the line up. Returns NULL, or the cause and the remedy.
 * Readings that are out of range are left out, and named at the end of the text in `failed`.
 */
const char *parse_line(char *line, struct pqmqtt_readings *readings, char failed[LINE_FAILED_SIZE]);

#endif /* PQMQTT_POSIX_LINE_H_ */
