import multiprocessing

import pytest
from service_rig import Rig


@pytest.fixture(autouse=True)
def apart_from_the_host(monkeypatch, tmp_path):
    """No test reaches the machine's own systemd, bus or folders."""
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "DBUS_SESSION_BUS_ADDRESS", "SUDO_USER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def rig(tmp_path, mosquitto):
    return Rig(tmp_path, mosquitto.address)


@pytest.fixture(scope="session")
def forks():
    """Processes that start with the imports done."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["worthsense.sim.soak", "pytest"])
    return context
