/* SPDX-License-Identifier: Apache-2.0 */

/* Moves samples and frames between the source, the publisher and the broker. */

#ifndef PQMQTT_POSIX_LOOP_H_
#define PQMQTT_POSIX_LOOP_H_

#include "options.h"
#include "report.h"
#include "storage.h"

/* Runs until all is delivered, or until a signal comes. Returns the exit status. */
int loop_run(struct pqmqtt_publisher *publisher, const struct options *options,
	     const struct storage *storage, struct report *report);

#endif /* PQMQTT_POSIX_LOOP_H_ */
