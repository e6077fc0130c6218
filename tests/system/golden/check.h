/* SPDX-License-Identifier: Apache-2.0 */

/* Holds the C core against the golden files, for the host's tests and for Zephyr's. */

#ifndef TESTS_GOLDEN_CHECK_H_
#define TESTS_GOLDEN_CHECK_H_

#include <pqmqtt/publisher.h>

/* Each takes a file's text, and returns NULL, or text that starts with what did not match. */
const char *golden_check_frames(const char *text);
const char *golden_check_conversation(const char *text, const struct pqmqtt_crypto *crypto,
				      const struct pqmqtt_signing *signing);

#endif /* TESTS_GOLDEN_CHECK_H_ */
