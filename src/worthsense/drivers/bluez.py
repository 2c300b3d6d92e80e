"""The devices that Linux's Bluetooth service is already connected to."""

import sys

from bleak.backends.device import BLEDevice
from bleak.exc import BleakError


async def connected_devices(service: str) -> list[BLEDevice]:
    """They do not advertise, so no scan finds them. A link outlives a daemon that was killed."""
    if sys.platform != "linux":
        return []
    from dbus_fast import BusType, Message, MessageType, unpack_variants
    from dbus_fast.aio import MessageBus
    from dbus_fast.errors import DBusFastError

    bus = MessageBus(bus_type=BusType.SYSTEM)
    try:
        await bus.connect()
        manager = "org.freedesktop.DBus.ObjectManager"
        reply = await bus.call(Message("org.bluez", "/", manager, "GetManagedObjects"))
    except DBusFastError as error:
        raise BleakError(str(error)) from error
    finally:
        bus.disconnect()
    if reply.message_type is MessageType.ERROR:
        raise BleakError(f"{reply.error_name}: {' '.join(map(str, reply.body))}")
    objects = unpack_variants(reply.body[0])
    devices = {path: each.get("org.bluez.Device1", {}) for path, each in objects.items()}
    return [
        BLEDevice(device["Address"], device.get("Name"), {"path": path, "props": device})
        for path, device in devices.items()
        if device.get("Connected") and service in device.get("UUIDs", ())
    ]
