"""Publishes context changes and the current state over MQTT."""

import asyncio
import json
import logging
import socket
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Self

import aiomqtt

from worthsense.config import Address
from worthsense.daemon.record import StepRecord
from worthsense.errors import WorthsenseError
from worthsense.samples import NS_PER_S

TOPIC_ROOT = "worthsense/v1"
MAX_WAITING_EVENTS = 10_000
_RETRY_S = (0.5, 1.0, 2.0, 5.0, 10.0)
_TIMEOUT_S = 5.0
_LAST_WORDS_S = 2.0

logger = logging.getLogger(__name__)


def connect(address: Address, will: aiomqtt.Will | None = None) -> aiomqtt.Client:
    no_delay = (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return aiomqtt.Client(*address, will=will, timeout=_TIMEOUT_S, socket_options=[no_delay])


class Publisher:
    """A listener. Live, it never holds up a step: events wait while the broker is away.

    With `paced`, as on a virtual clock, each step waits for its event instead, and a broker that
    is away is an error.
    """

    def __init__(self, address: Address, device: str, *, paced: bool = False) -> None:
        self._address, self._paced = address, paced
        self._root = f"{TOPIC_ROOT}/{device}"
        self._contexts: dict[str, str] = {}
        self._states: dict[str, str] = {}
        self._events: deque[tuple[str, str]] = deque(maxlen=MAX_WAITING_EVENTS)
        self._work, self._idle = asyncio.Event(), asyncio.Event()
        self._online = self._leaving = False

    async def __aenter__(self) -> Self:
        self._sender = asyncio.create_task(self._stay_connected())
        if self._paced:
            await self._until_sent()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._leaving = True
        self._work.set()
        if self._online:
            await asyncio.wait([self._sender], timeout=_LAST_WORDS_S)
        self._sender.cancel()
        with suppress(asyncio.CancelledError, aiomqtt.MqttError):
            await self._sender

    async def __call__(self, step: StepRecord) -> None:
        previous = self._contexts.get(step.task)
        if step.context == previous:
            return
        self._contexts[step.task] = step.context
        self._states[step.task] = payload = _payload(step, previous)
        self._events.append((step.task, payload))
        self._idle.clear()
        self._work.set()
        if self._paced:
            await self._until_sent()

    async def _until_sent(self) -> None:
        if not self._sender.done():
            await self._idle.wait()
        if not self._online:
            try:
                await self._sender
            except aiomqtt.MqttError as error:
                raise WorthsenseError(f"no broker answers at {self._address}: {error}") from error

    async def _stay_connected(self) -> None:
        failures = 0
        while not self._leaving:
            try:
                await self._session()
            except aiomqtt.MqttError as error:
                if self._paced:
                    raise
                failures = 1 if self._online else failures + 1
                if failures == 1:
                    logger.warning("no broker at %s (%s); trying on", self._address, error)
            finally:
                self._online = False
                self._idle.set()
            if not self._leaving:
                await asyncio.sleep(_RETRY_S[min(failures, len(_RETRY_S)) - 1])

    async def _session(self) -> None:
        availability = f"{self._root}/availability"
        will = aiomqtt.Will(availability, "offline", qos=1, retain=True)
        async with connect(self._address, will) as client:
            self._online = True
            # aiomqtt reports a lost link only to a reader of messages.
            lost = asyncio.ensure_future(anext(client.messages))
            lost.add_done_callback(lambda _: self._work.set())
            try:
                await client.publish(availability, "online", qos=1, retain=True)
                # The broker may have restarted and forgotten what it retained.
                await self._send(client, set(self._states))
                while not self._leaving:
                    self._idle.set()
                    await self._work.wait()
                    self._work.clear()
                    if lost.done():
                        raise aiomqtt.MqttError(str(lost.exception()))
                    await self._send(client, set())
                await client.publish(availability, "offline", qos=1, retain=True)
            finally:
                lost.cancel()
                await asyncio.gather(lost, return_exceptions=True)

    async def _send(self, client: aiomqtt.Client, stale_tasks: set[str]) -> None:
        """Sends the waiting events in order, then only the latest state of each task."""
        while self._events or stale_tasks:
            if self._events:
                task, payload = event = self._events[0]
                await client.publish(f"{self._root}/{task}/event", payload, qos=1)
                if self._events[0] is event:
                    self._events.popleft()
                stale_tasks.add(task)
            else:
                task = stale_tasks.pop()
                await client.publish(
                    f"{self._root}/{task}/state", self._states[task], qos=1, retain=True
                )


def _payload(step: StepRecord, previous: str | None) -> str:
    time = None
    if step.wall_ns is not None:
        time = datetime.fromtimestamp(step.wall_ns / NS_PER_S, UTC).isoformat("T", "milliseconds")
    return json.dumps(
        {
            "context": step.context,
            "previous": previous,
            "confidence": round(step.confidence, 3),
            "setting": step.setting,
            "reason": step.reason,
            "time": time,
            "elapsed_s": round(step.end_ns / NS_PER_S, 3),
            "origin": step.origin,
        }
    )
