# SPDX-License-Identifier: Apache-2.0

description: The readings in each sample of the telemetry application, one in each child node.

compatible: "pqmqtt,readings"

child-binding:
  description: One channel of a sensor. Neighbours on the same sensor share one fetch.

  properties:
    sensor:
      type: phandle
      required: true

    channel:
      type: string
      required: true
      description: |
        A SENSOR_CHAN_ name of one value, in lower case and with hyphens. It also needs a kind,
        unless it is die-temp, ambient-temp, press or named as a built-in kind is, such as humidity
        or voltage (pqmqtt/readings.h).

    kind:
      type: int
      description: A kind of your own, from 0x40 to 0x5f, which site.toml names.

    index:
      type: int
      default: 0
      description: Tells readings of one kind apart, from 0 to 255. Both temperatures are one kind.
