import pytest
from pages_rig import Device


@pytest.fixture(autouse=True)
def apart_from_the_host(monkeypatch, tmp_path):
    """No test reaches the machine's own systemd, bus or folders."""
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "usual"))
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)
