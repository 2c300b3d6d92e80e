"""The kernel's devices, as folders of attribute files under the rig's root."""

import os
import shutil
import struct
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from worthsense.samples import Kind
from worthsense.sim.emulators.rig import Accelerometer, Emulator, Pace, Ticker


class SysfsEmulator(Emulator):
    place: ClassVar[str]
    attributes: ClassVar[Mapping[str, object]]

    @abstractmethod
    def _tick(self) -> None: ...

    @property
    def folder(self) -> Path:
        return self.rig.root / self.place

    @property
    def options(self) -> dict[str, object]:
        return {"root": str(self.rig.root)}

    def set(self, attribute: str, value: object) -> None:
        """In one go, since a reader of sysfs never sees half a value."""
        scratch, path = self.folder / ".scratch", self.folder / attribute
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_text(f"{value}\n")
        scratch.replace(path)

    def get(self, attribute: str) -> str:
        return (self.folder / attribute).read_text().strip()

    async def plug(self) -> None:
        for attribute, value in self.attributes.items():
            self.set(attribute, value)
        self._pace, self._ticker = Pace(), Ticker(self._tick)

    async def unplug(self) -> None:
        self._ticker.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class IioAccelerometer(SysfsEmulator, Accelerometer):
    """A laptop's sensor hub, mounted turned by a quarter. A named pipe is its device node."""

    driver, place = "iio", "sys/bus/iio/devices/iio:device3"
    _SCALE, _OFFSET = 0.0095, 12
    attributes: ClassVar = {
        "name": "accel_3d",
        "in_accel_scale": _SCALE,
        "in_accel_offset": _OFFSET,
        "in_accel_mount_matrix": "0, -1, 0; 1, 0, 0; 0, 0, 1",
        "in_accel_sampling_frequency": "10.000000",
        "in_accel_sampling_frequency_available": "12.5 25 50 100",
        "buffer/enable": 0,
        "buffer/length": 2,
        "buffer/watermark": 1,
        "trigger/current_trigger": "",
        "scan_elements/in_timestamp_en": 1,
    } | {
        f"scan_elements/in_accel_{axis}_{attribute}": value
        for axis, index in zip("xyz", (2, 0, 1), strict=True)
        for attribute, value in (("en", 0), ("index", index), ("type", "le:s12/16>>4"))
    }
    _pipe: int | None = None
    _shown: tuple[int, ...] = ()

    @property
    def node(self) -> Path:
        return self.rig.folder("dev") / self.folder.name

    @property
    def awake(self) -> bool:
        triggered = self.get("trigger/current_trigger") == "accel_3d-dev3"
        return triggered and self.get("buffer/enable") == "1"

    async def plug(self) -> None:
        await super().plug()
        os.mkfifo(self.node)
        self._pipe, self._shown = os.open(self.node, os.O_RDWR | os.O_NONBLOCK), ()
        self._tick()

    async def unplug(self) -> None:
        await super().unplug()
        if self._pipe is not None:
            self.node.unlink(missing_ok=True)
            os.close(self._pipe)
            self._pipe = None

    def _tick(self) -> None:
        assert self._pipe is not None
        forward, left, up = self.acceleration_mps2
        x, y, z = (round(each / self._SCALE) - self._OFFSET for each in (left, -forward, up))
        if (x, y, z) != self._shown:
            self._shown = (x, y, z)
            for axis, counts in zip("xyz", self._shown, strict=True):
                self.set(f"in_accel_{axis}_raw", counts)
        rate_hz = float(self.get("in_accel_sampling_frequency") or 0) if self.awake else 0
        if count := self._pace.due(rate_hz):
            record = b"".join(
                struct.pack("<h", counts << 4 | 0b0101)  # the unused bits are not zero
                for axis, counts in zip("yzx", (y, z, x), strict=True)
                if self.get(f"scan_elements/in_accel_{axis}_en") == "1"
            )
            if self.get("scan_elements/in_timestamp_en") == "1":
                record = record.ljust(16, b"\x7f")
            with suppress(BlockingIOError):
                os.write(self._pipe, record * count)


class Hwmon(SysfsEmulator):
    """An INA226 with a shunt of 0.1 ohm, for which the kernel assumes 0.01."""

    driver, kind, place = "hwmon", Kind.METER, "sys/class/hwmon/hwmon2"
    attributes: ClassVar = {"name": "ina226", "shunt_resistor": 10_000, "curr1_input": 1000}

    @property
    def options(self) -> dict[str, object]:
        return super().options | {"shunt_ohm": 0.1}

    def _tick(self) -> None:
        if self._pace.due(10):
            self.set("curr1_input", round(10 * self.rig.measure_ma()))


class Battery(SysfsEmulator):
    """It feeds the rig, and gives its current with a minus sign, as some drivers do."""

    driver, kind, place = "power_supply", Kind.BATTERY, "sys/class/power_supply/BAT0"
    attributes: ClassVar = {
        "type": "Battery",
        "status": "Discharging",
        "voltage_now": 12_000_000,
        "current_now": -100_000,
        "charge_now": 3_000_000,
        "charge_full": 4_000_000,
        "capacity": 75,
    }

    def _tick(self) -> None:
        if self._pace.due(2):
            self.set("current_now", round(-1000 * self.rig.measure_ma()))
