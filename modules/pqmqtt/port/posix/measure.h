/* SPDX-License-Identifier: Apache-2.0 */

/*
 * In a measuring program, samples come from the commands of `pqmqtt measure`, and from no source.
 * A program has measure.c or no_measure.c.
 */

#ifndef PQMQTT_POSIX_MEASURE_H_
#define PQMQTT_POSIX_MEASURE_H_

#include <pqmqtt/publisher.h>

struct measurer {
	/* `signing` is "packed", "cached", "online" or NULL. Anything else exits with status 2. */
	void (*configure)(struct pqmqtt_config *config, struct pqmqtt_platform *platform,
			  const char *signing);
	/* The uptime at which the next sample is due, or PQMQTT_NEVER. */
	uint64_t (*due)(const struct pqmqtt_publisher *publisher);
	/* Submits the samples that are due. */
	void (*store)(struct pqmqtt_publisher *publisher);
};

/* NULL unless the program measures. */
extern const struct measurer *const measurer;

#endif /* PQMQTT_POSIX_MEASURE_H_ */
