from pathlib import Path


def run(*, config: Path, mqtt: str | None = None, state: Path | None = None) -> None:
    """Run the daemon until it gets SIGINT or SIGTERM.

    Example: `worthsense run --config configs/sim.yaml`

    Args:
        config: The YAML config.
        mqtt: A broker, as `mqtt://HOST:PORT`. By default the config's, or else an embedded one.
        state: The folder for the run log. By default your user's state folder.
    """
    import asyncio

    from platformdirs import user_state_path

    from worthsense.config import Address, ConfigFile
    from worthsense.daemon.service import serve

    broker = Address.parse(mqtt) if mqtt else None
    asyncio.run(serve(ConfigFile.load(config), state or user_state_path("worthsense"), broker))
