from pathlib import Path


def run(*, config: Path, mqtt: str | None = None, state: Path | None = None) -> None:
    """Run the daemon until it gets SIGINT or SIGTERM. SIGHUP reloads the config.

    Example: `worthsense run --config configs/sim.yaml`

    Args:
        config: The YAML config.
        mqtt: A broker, as `mqtt://HOST:PORT`. By default the config's, or else an embedded one.
        state: The folder for the log, labels and outbox. By default your user's state folder.
    """
    import asyncio

    from worthsense.config import Address
    from worthsense.daemon.control import default_state
    from worthsense.daemon.process import serve

    broker = Address.parse(mqtt) if mqtt else None
    asyncio.run(serve(config, state or default_state(), broker))
