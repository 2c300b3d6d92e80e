"""The embedded MQTT broker. It listens on loopback only."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from amqtt.broker import Broker
from amqtt.errors import BrokerError

from worthsense.config import Address
from worthsense.errors import WorthsenseError

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[Address]:
    # amqtt and its state machine log each client's coming and going, some of it with tracebacks.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    address = Address(LOOPBACK, port)
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    try:
        await broker.start()
    except BrokerError as error:
        raise WorthsenseError(
            f"the embedded broker cannot listen on {address}; if a broker runs there already, "
            f"use it with --mqtt {address}, or else set mqtt.embedded_port"
        ) from error
    try:
        yield address
    finally:
        await broker.shutdown()
