"""The host's battery. Units and status words follow the kernel's ABI file sysfs-class-power."""

import math
from pathlib import Path

from worthsense.drivers.base import DeviceLost
from worthsense.drivers.device import Row
from worthsense.drivers.sysfs import SysfsDriver, SysfsOptions, number, text
from worthsense.modes import Mode
from worthsense.samples import Kind

_METER_PERIOD_S = 1.0


class PowerSupply(SysfsDriver[SysfsOptions]):
    """While it discharges, a battery can also stand in for a meter, though a slow one."""

    kinds = frozenset({Kind.BATTERY, Kind.METER})
    devices = Path("sys/class/power_supply")

    @staticmethod
    def fits(folder: Path) -> bool:
        peripheral = text(folder / "scope") == "Device"  # such as a mouse
        absent = text(folder / "present") == "0"
        return text(folder / "type") in ("Battery", "UPS") and not peripheral and not absent

    async def _start(self, mode: Mode) -> Mode:
        if self.hookup.sensor.kind is Kind.METER:
            self._poll(self._measure, _METER_PERIOD_S)
        return mode

    async def _collect(self) -> None:
        await self._blocking(self._measure)

    def _measure(self) -> None:
        self._put([self._row()])

    def _row(self) -> Row:
        if not self.fits(self._folder):
            raise DeviceLost(f"{self.where}: the battery is gone")
        status, volts = text(self._folder / "status"), self._micro("voltage_now") or math.nan
        # Drivers disagree on the sign.
        watts = abs(self._micro("power_now"))
        if math.isnan(watts):
            watts = abs(self._micro("current_now")) * volts
        if self.hookup.sensor.kind is Kind.METER:
            draining = status == "Discharging"
            self.notice = None if draining else "a battery is a meter only while unplugged"
            return (1000 * watts / volts if draining else math.nan,)
        # "Full" and "Not charging" are on mains too, which is what a budget needs to know.
        charging = math.nan if status in ("", "Unknown") else float(status != "Discharging")
        return self._level_share(), charging, 1000 * watts

    def _level_share(self) -> float:
        for store in ("energy", "charge"):
            share = self._micro(f"{store}_now") / (self._micro(f"{store}_full") or math.nan)
            if share >= 0:
                return min(share, 1.0)
        return number(self._folder / "capacity") / 100

    def _micro(self, attribute: str) -> float:
        return number(self._folder / attribute) / 1e6
