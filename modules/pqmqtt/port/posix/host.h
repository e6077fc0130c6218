/* SPDX-License-Identifier: Apache-2.0 */

/* The host's clocks, noise, signals and standard descriptors. */

#ifndef PQMQTT_POSIX_HOST_H_
#define PQMQTT_POSIX_HOST_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROGRAM  "pqmqtt-publisher"
#define US_PER_S UINT64_C(1000000)

/* Both fit struct pqmqtt_platform, and ignore their context. */
uint64_t host_uptime_us(void *context);
int host_noise(void *context, uint8_t *out, size_t len);

/* Unix time, or 0 if the host's clock is plainly not set. */
uint64_t host_unix_us(void);

/* Call it first, or a file that is opened later may become standard error. False: it failed. */
bool host_fill_standard_descriptors(void);

/* From the first call on, a signal to stop only makes this descriptor readable. */
int host_signals(void);

/* Whether standard input holds all that it ever will. Nothing is read. */
bool host_input_is_complete(void);

/* Waits for a stalled reader, but only briefly once a signal has come. False: it is not all out. */
bool host_write(int file, const char *text, size_t len);

/* Prints one line on standard error. Control characters become question marks. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

#endif /* PQMQTT_POSIX_HOST_H_ */
