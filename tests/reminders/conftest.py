import os
import time
from unittest.mock import patch

import pytest
from reminder_rig import Desk


@pytest.fixture(autouse=True)
def apart_from_the_desktop(monkeypatch, tmp_path):
    """No test reaches the machine's own display, buses or folders."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/session-bus")
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    for name in ("XDG_STATE_HOME", "XDG_RUNTIME_DIR", "XAUTHORITY"):
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def in_london():
    with patch.dict(os.environ, TZ="Europe/London"):
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def desk(tmp_path, mosquitto, in_london):
    return Desk(tmp_path, mosquitto.address)
