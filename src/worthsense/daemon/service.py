"""The daemon as a service: on the real clock, with its log and broker, until a signal."""

import asyncio
import logging
import re
import signal
import socket
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from worthsense.config import Address, ConfigFile
from worthsense.daemon.assembly import assemble
from worthsense.daemon.log import LOG_FILE, RunLog
from worthsense.daemon.publisher import TOPIC_ROOT, Publisher
from worthsense.drivers.base import Origin
from worthsense.drivers.clock import SystemClock

logger = logging.getLogger(__name__)


async def serve(file: ConfigFile, state: Path, broker: Address | None = None) -> None:
    """Runs until SIGINT or SIGTERM."""
    service = asyncio.ensure_future(_serve(file, state, broker or file.config.mqtt.url))
    for number in (signal.SIGINT, signal.SIGTERM):
        # A second signal must not cut short the release of the devices.
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: service.cancelling() or service.cancel()
        )
    with suppress(asyncio.CancelledError):
        await service
    logger.info("stopped")


async def _serve(file: ConfigFile, state: Path, broker: Address | None) -> None:
    daemon = assemble(file, SystemClock())
    # Made-up contexts must not fire the automations that follow the real device.
    host = re.sub(r"[^A-Za-z0-9_-]", "_", socket.gethostname().partition(".")[0])
    device = file.config.mqtt.device or (host if daemon.origin is Origin.LIVE else daemon.origin)
    async with AsyncExitStack() as stack:
        if broker is None:
            from worthsense.daemon.broker import embedded_broker  # 7 MiB, so only when chosen

            port = file.config.mqtt.embedded_port
            broker = await stack.enter_async_context(embedded_broker(port))
        log = stack.enter_context(RunLog(state, daemon.origin, daemon.currents.profile))
        publisher = await stack.enter_async_context(Publisher(broker, device))
        logger.info(
            "running on %s sensors; publishing %s/%s/# to %s; logging to %s",
            *(daemon.origin, TOPIC_ROOT, device, broker, state / LOG_FILE),
        )
        await daemon.run([publisher, log])
