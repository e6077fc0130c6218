/* SPDX-License-Identifier: Apache-2.0 */

/** @file Reads the channels that the devicetree's "pqmqtt,readings" node lists. */

#include "app.h"

#include <zephyr/drivers/sensor.h>
#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(app, CONFIG_APP_LOG_LEVEL);

#define NAME_KIND(id, tag, name, unit)                                                             \
	static __unused const char name_of_##id[] = name;                                          \
	static __unused const char unit_of_##id[] = unit;

PQMQTT_KINDS(NAME_KIND)

/*
 * The channel SENSOR_CHAN_<ID> gives the kind <ID>, so a built-in kind has the sensor API's unit.
 * These channels give a kind of another name.
 */
#define ALIAS_DIE_TEMP     DIE_TEMP, TEMPERATURE
#define ALIAS_AMBIENT_TEMP AMBIENT_TEMP, TEMPERATURE
#define ALIAS_PRESS        PRESS, PRESSURE

#define BUILT_IN(id)   UTIL_CAT(PQMQTT_, id), UTIL_CAT(name_of_, id), UTIL_CAT(unit_of_, id)
#define SECOND(...)    GET_ARG_N(2, __VA_ARGS__)
#define ID_OF(channel) SECOND(UTIL_CAT(ALIAS_, channel), channel)

#define KIND(node)                                                                                 \
	COND_CODE_1(DT_NODE_HAS_PROP(node, kind),                                                  \
		    (DT_PROP(node, kind), DT_PROP(node, channel), ""),                             \
		    (BUILT_IN(ID_OF(DT_STRING_UPPER_TOKEN(node, channel)))))

#define NUMBER_OF(node)       (GET_ARG_N(1, KIND(node)) * 256 + DT_PROP(node, index))
#define MATCHES(node, number) (NUMBER_OF(node) == (number))

#define CHECK(node)                                                                                \
	BUILD_ASSERT(IN_RANGE(DT_PROP_OR(node, kind, PQMQTT_USER_FIRST), PQMQTT_USER_FIRST,        \
			      PQMQTT_USER_LAST) &&                                                 \
			     DT_PROP(node, index) <= UINT8_MAX,                                    \
		     DT_NODE_PATH(node) ": a kind is from 0x40 to 0x5f, and an index up to 255");  \
	BUILD_ASSERT(DT_FOREACH_CHILD_STATUS_OKAY_SEP_VARGS(DT_PARENT(node), MATCHES, (+),         \
							    NUMBER_OF(node)) == 1,                 \
		     DT_NODE_PATH(node) ": another reading has this kind and index: give each "    \
					"its own index");

#define SOURCE(node)                                                                               \
	{DEVICE_DT_GET(DT_PHANDLE(node, sensor)),                                                  \
	 UTIL_CAT(SENSOR_CHAN_, DT_STRING_UPPER_TOKEN(node, channel)), DT_PROP(node, index),       \
	 KIND(node)},

BUILD_ASSERT(DT_NUM_INST_STATUS_OKAY(pqmqtt_readings) == 1,
	     "list the board's sensors in one pqmqtt,readings node of the devicetree");
DT_FOREACH_CHILD_STATUS_OKAY(DT_INST(0, pqmqtt_readings), CHECK)

static const struct source {
	const struct device *sensor;
	enum sensor_channel channel;
	uint8_t index;
	enum pqmqtt_kind kind;
	const char *name;
	const char *unit;
} sources[] = {DT_FOREACH_CHILD_STATUS_OKAY(DT_INST(0, pqmqtt_readings), SOURCE)};

BUILD_ASSERT(ARRAY_SIZE(sources) * PQMQTT_NUMBER_BYTES <= CONFIG_PQMQTT_SAMPLE_SIZE,
	     "the readings do not fit: raise CONFIG_PQMQTT_SAMPLE_SIZE");

static int add(struct pqmqtt_readings *readings, const struct source *source)
{
	/* A driver writes three values if the devicetree names a channel of three axes. */
	struct sensor_value values[3];
	int64_t millionths;
	int ret = sensor_channel_get(source->sensor, source->channel, values);

	if (ret < 0) {
		return ret;
	}
	millionths = sensor_value_to_micro(values);
	console_reading(source->name, source->index, millionths, source->unit);
	return pqmqtt_readings_add(readings, source->kind, source->index, millionths);
}

void sensors_read(struct pqmqtt_readings *readings)
{
	const struct device *fetched = NULL;
	int fetch_result = 0;

	ARRAY_FOR_EACH_PTR(sources, source)
	{
		int ret;

		if (source == sources || source->sensor != fetched) {
			fetched = source->sensor;
			fetch_result =
				device_is_ready(fetched) ? sensor_sample_fetch(fetched) : -ENODEV;
		}
		ret = fetch_result < 0 ? fetch_result : add(readings, source);
		if (ret < 0) {
			LOG_ERR("%s gives no %s[%u] (%d): check its wiring and its devicetree node",
				source->sensor->name, source->name, source->index, ret);
		}
	}
}
