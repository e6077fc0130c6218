/* SPDX-License-Identifier: Apache-2.0 */

/** @file Builds the readings of one sample. */

#ifndef PQMQTT_READINGS_H_
#define PQMQTT_READINGS_H_

#include <stdint.h>

#include <pqcrypto/common.h>
#include <pqmqtt/tiny.h>

/**
 * The built-in kinds, as X(ID, tag, name, unit in ASCII). Each is PQMQTT_<ID> below. Tags up to
 * 0x3F are free for more (docs/reference/protocol.md).
 */
#define PQMQTT_KINDS(X)                                                                            \
	X(TEMPERATURE, 0x10, "temperature", "C")                                                   \
	X(HUMIDITY, 0x11, "humidity", "%")                                                         \
	X(PRESSURE, 0x12, "pressure", "kPa")                                                       \
	X(VOLTAGE, 0x13, "voltage", "V")

/** What a number measures, such as PQMQTT_TEMPERATURE. Values are in millionths of the unit. */
enum pqmqtt_kind {
#define PQMQTT_KIND(id, tag, name, unit) PQMQTT_##id = (tag),
	PQMQTT_KINDS(PQMQTT_KIND)
#undef PQMQTT_KIND
	/** From here to the last, named in site.toml. */
	PQMQTT_USER_FIRST = 0x40,
	PQMQTT_USER_LAST = 0x5F,
};

/** A sample holds up to PQMQTT_READINGS_MAX bytes, and then fits the smallest uplink buffer. */
#define PQMQTT_NUMBER_BYTES      12
#define PQMQTT_OPAQUE_BYTES(len) (3 + (len))

/** Start it as `{.data = buffer, .size = sizeof(buffer)}`. */
struct pqmqtt_readings {
	uint8_t *data;
	size_t size;
	size_t len;
};

/** Adds a number. -ENOSPC: no room. -EINVAL: no such kind. -EEXIST: it has this kind and index. */
PQC_MUST_CHECK int pqmqtt_readings_add(struct pqmqtt_readings *readings, enum pqmqtt_kind kind,
				       uint8_t index, int64_t millionths);

/** Adds application bytes. -ENOSPC: no room. */
PQC_MUST_CHECK int pqmqtt_readings_add_opaque(struct pqmqtt_readings *readings, const void *data,
					      size_t len);

#endif /* PQMQTT_READINGS_H_ */
