"""The embedded broker stops even if a client is talking at that moment."""

import asyncio

import pytest

from worthsense.config import LOOPBACK, Address
from worthsense.daemon.broker import embedded_broker, free_port
from worthsense.daemon.link import Endpoint

CONNECT = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01c"
PING = b"\xc0\x00"


@pytest.mark.parametrize("turns", range(8))
async def test_a_packet_in_the_moment_of_stopping_does_not_hold_it_up(turns):
    address = Address(LOOPBACK, free_port())
    async with asyncio.timeout(20), embedded_broker(Endpoint(address)):
        reader, writer = await asyncio.open_connection(*address)
        for packet, answer in ((CONNECT, b"\x20\x02\x00\x00"), (PING, b"\xd0\x00")):
            writer.write(packet)
            assert await reader.readexactly(len(answer)) == answer
        writer.write(PING)
        for _ in range(turns):
            await asyncio.sleep(0)
    assert await reader.read() in (b"", b"\xd0\x00")
    writer.close()
