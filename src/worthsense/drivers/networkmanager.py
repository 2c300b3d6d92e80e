"""WiFi networks from NetworkManager."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress

from worthsense.drivers.base import DeviceUnavailable
from worthsense.drivers.wifi import Network, WifiDriver

_FIELDS = ("BSSID", "SSID", "SIGNAL")
_BSSID = re.compile(r"[0-9A-Fa-f]{2}(?::[0-9A-Fa-f]{2}){5}")
_SCAN_PERMISSION = "org.freedesktop.NetworkManager.wifi.scan"


def _terse(output: str) -> list[list[str]]:
    rows: list[list[str]] = []
    for line in output.split("\n"):
        with suppress(csv.Error):  # anyone in range can name a network
            rows += csv.reader([line], delimiter=":", escapechar="\\", quoting=csv.QUOTE_NONE)
    return [row for row in rows if row]


def parse_networks(output: str, fields: Sequence[str] = _FIELDS) -> list[Network]:
    networks = []
    for values in _terse(output):
        row = dict(zip(fields, values, strict=False))
        whole = len(values) == len(fields) and _BSSID.fullmatch(row["BSSID"])
        if whole and re.fullmatch(r"[0-9]{1,3}", row["SIGNAL"]):
            # NetworkManager's nm_wifi_utils_level_to_quality maps -100 to -40 dBm onto 0 to 100.
            networks.append(Network(row["BSSID"], row["SSID"], -100 + 0.6 * int(row["SIGNAL"])))
    return networks


class NetworkManager(WifiDriver):
    program = "nmcli"
    advice = "use the driver iw if NetworkManager does not run here"

    @classmethod
    async def _interfaces(cls) -> list[str]:
        devices = _terse(await cls._run("-t", "-f", "DEVICE,TYPE", "device"))
        return [device[0] for device in devices if device[1:] == ["wifi"]]

    @classmethod
    async def _check_scanning(cls, interface: str) -> None:
        await cls._check_radio()
        permissions = _terse(await cls._run("-t", "general", "permissions"))
        # Older versions have no such permission, and let everyone scan.
        if any(row[0] == _SCAN_PERMISSION and row[1:] != ["yes"] for row in permissions):
            raise DeviceUnavailable(
                f"nmcli: this user may not scan; allow {_SCAN_PERMISSION} with the polkit rule in "
                "docs/drivers.md, or use the mode `cached`"
            )

    @classmethod
    async def _check_radio(cls) -> None:
        if (await cls._run("-t", "radio", "wifi")).strip() == "disabled":
            raise DeviceUnavailable("nmcli: WiFi is switched off; run 'nmcli radio wifi on'")

    async def _networks(self, *, scan: bool) -> list[Network]:
        # Without --rescan, nmcli scans by itself whenever its list is old.
        listing = ("device", "wifi", "list", "ifname", self._interface)
        rescan = ("--rescan", "yes" if scan else "no")
        networks = parse_networks(await self._run("-t", "-f", ",".join(_FIELDS), *listing, *rescan))
        if not networks:
            await self._check_radio()  # a radio that is off must not pass for an empty place
        return networks
