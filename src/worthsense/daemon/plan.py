"""All that a config comes to, checked before anything is started or replaced."""

import re
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from worthsense.config import Address, ConfigFile
from worthsense.daemon.assembly import Supervise, assemble, supervise
from worthsense.daemon.link import Endpoint
from worthsense.daemon.loop import Daemon
from worthsense.drivers.base import Origin
from worthsense.drivers.clock import Clock

if TYPE_CHECKING:
    from worthsense.daemon.budgets import Budgets


@dataclass(frozen=True)
class Plan:
    file: ConfigFile
    daemon: Daemon
    device: str
    # An outside broker, or else where the embedded one listens.
    endpoint: Endpoint
    embedded: bool
    budgets: "Budgets | None"

    @classmethod
    def make(
        cls,
        file: ConfigFile,
        broker: Address | None,
        clock: Clock,
        key: str = "",
        supervise: Supervise = supervise,
    ) -> Self:
        """It touches no device and opens no port."""
        daemon = assemble(file, clock, key, supervise)
        config, budgets = file.config, None
        gated = config.data_per_day is not None or any(task.gate for task in config.tasks.values())
        if gated or config.battery:
            from worthsense.daemon.budgets import Budgets  # with the solver, so only when chosen

            budgets = Budgets(file, daemon)
        # Made-up contexts must not fire the automations that follow the real device.
        host = re.sub(r"[^A-Za-z0-9_-]", "_", socket.gethostname().partition(".")[0])
        device = file.config.mqtt.device or (
            host if daemon.origin is Origin.LIVE else daemon.origin
        )
        if outside := broker or file.config.mqtt.url:
            return cls(file, daemon, device, Endpoint.configured(file, outside), False, budgets)
        from worthsense.daemon.broker import listening_endpoint  # 7 MiB, so only when chosen

        return cls(file, daemon, device, listening_endpoint(file), True, budgets)

    @property
    def login(self) -> tuple[object, ...]:
        endpoint = self.endpoint
        return (
            str(endpoint.address),
            endpoint.username,
            endpoint.password,
            self.file.config.mqtt.tls,
        )

    @property
    def fixed(self) -> tuple[object, ...]:
        """What only a restart can change."""
        return self.device, self.embedded and self.login
