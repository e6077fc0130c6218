"""Runs a device against its broker."""

import time
from collections.abc import Callable
from dataclasses import replace

from pqmqtt._mqtt.backoff import Backoff, clash
from pqmqtt._mqtt.link import Broker, Link, LinkDown
from pqmqtt._protocol.image import Provision
from pqmqtt._publisher.device import Device

_IDLE_S = 0.02


class Connection:
    """Reconnects for ever, and tells `complain` of each new reason why it must."""

    def __init__(
        self, broker: Broker, provision: Provision, device: Device, complain: Callable[[str], None]
    ) -> None:
        self._broker = replace(
            broker, user=provision.broker_user, password=provision.broker_password
        )
        self._stem = f"{provision.prefix}/{provision.name}"
        self._device = device
        self._complain = complain
        self._link: Link | None = None
        self._up = False
        self._trouble: str | None = None
        self._backoff = Backoff()

    def step(self, wake_on: int | None) -> None:
        """Waits a moment at most, and less if that descriptor can be read."""
        try:
            if self._link:
                self._exchange(self._link, wake_on)
            elif not self._backoff.due:
                time.sleep(_IDLE_S)
            else:
                self._link = Link(
                    self._broker,
                    self._stem,
                    f"{self._stem}/down",
                    status_topic=f"{self._stem}/status",
                    keepalive_s=self._device.settings["keepalive_s"],
                )
        except LinkDown as error:
            # The subscription's answer and the close may have come together.
            if self._link and self._link.subscribed:
                self._backoff.up()
            self.close()
            self._backoff.down()
            trouble = clash(self._broker) if self._backoff.clashing else str(error)
            if self._trouble != trouble:
                self._trouble = trouble
                self._complain(f"{trouble}; trying again")

    def _exchange(self, link: Link, wake_on: int | None) -> None:
        link.keep_alive()
        if link.subscribed and not self._up:
            self._up = True
            self._backoff.up()
            self._device.link_up()
        if self._up:
            if not self._backoff.clashing:
                self._trouble = None
            for payload, qos in self._device.poll():
                link.publish(f"{self._stem}/up", payload, qos)
        if message := link.receive(_IDLE_S, wake_on):
            link.acknowledge(message.packet_id, message.qos)
            self._device.receive(message.payload)

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link, self._up = None, False
