"""The embedded MQTT broker. Beyond loopback, or with TLS, it lets nobody in without a login."""

import asyncio
import hmac
import logging
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from typing import Any

from amqtt.broker import Broker
from amqtt.errors import BrokerError
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

from worthsense.config import LOOPBACK, Address, ConfigFile, TlsAddress
from worthsense.daemon.link import Endpoint, read_password, tls_context
from worthsense.errors import InputError, WorthsenseError, concerning
from worthsense.samples import DAY_S

_TIDY_EVERY_S = 60
_CANCEL_AGAIN_S = 0.5


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def listening_endpoint(file: ConfigFile) -> Endpoint:
    """Where the config has the embedded broker listen, and what it asks of its clients."""
    mqtt = file.config.mqtt
    with concerning(file.path):
        password = read_password(file)
        exposed = not ip_address(mqtt.embedded_host).is_loopback
        if (exposed or mqtt.tls or mqtt.username) and not password:
            raise InputError(
                "mqtt: beyond loopback, with TLS or with a username, the embedded broker needs a "
                "login; set username, and password_file or password_env"
            )
        if mqtt.tls and not mqtt.tls.cert_file:
            raise InputError("mqtt.tls.cert_file: the embedded broker needs a certificate")
        tls = tls_context(file, ssl.Purpose.CLIENT_AUTH) if mqtt.tls else None
    address = (TlsAddress if tls else Address)(mqtt.embedded_host, mqtt.embedded_port)
    return Endpoint(address, mqtt.username, password, tls)


class Login(BaseAuthPlugin):  # type: ignore[misc]
    @dataclass
    class Config:
        login: str | None = field(default=None, repr=False)

    async def authenticate(self, *, session: Session) -> bool:
        given = f"{session.username}\0{session.password}"
        return not self.config.login or hmac.compare_digest(
            given.encode(), self.config.login.encode()
        )


class _Broker(Broker):  # type: ignore[misc]
    async def _session_monitor(self) -> None:
        """amqtt looks for dead sessions each second. Once a minute is enough."""
        while True:
            await asyncio.sleep(_TIDY_EVERY_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(0.9):
                    await super()._session_monitor()

    async def _stop_handler(self, handler: object) -> None:
        """amqtt cancels a client's reader once, and Python 3.11 loses that if a packet comes."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CANCEL_AGAIN_S):
                    await super()._stop_handler(handler)
                    return


@asynccontextmanager
async def embedded_broker(listening: Endpoint) -> AsyncIterator[Endpoint]:
    """Gives the endpoint by which this process reaches the broker."""
    # amqtt and its state machine log each client's coming and going, some of it with tracebacks.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    address, own = listening.address, listening
    listeners: dict[str, Any] = {"default": {"bind": address.netloc}}
    if listening.tls or address.host != LOOPBACK:
        # The certificate does not name the loopback address, so we get a door of our own.
        own = replace(listening, address=Address(LOOPBACK, free_port()), tls=None)
        listeners = {
            "default": {"bind": own.address.netloc},
            "outside": {"bind": address.netloc, "ssl": bool(listening.tls)},
        }
    login = listening.password and f"{listening.username}\0{listening.password}"
    broker = _Broker(
        {
            "listeners": listeners,
            "plugins": {f"{__name__}.Login": {"login": login}},
            # Else messages pile up for ever for a client that never returns.
            "session_expiry_interval": DAY_S,
        }
    )
    # amqtt's own context never insists on a client's certificate.
    broker._create_ssl_context = lambda _: listening.tls
    try:
        await broker.start()
    except BrokerError as error:
        raise WorthsenseError(
            f"the embedded broker cannot listen on {address}; if a broker runs there already, "
            f"use it with --mqtt {address}, or else set mqtt.embedded_port"
        ) from error
    try:
        yield own
    finally:
        await broker.shutdown()
