"""The bits of the presence drivers. The contract suite covers their life cycle."""

import asyncio
import io
import os
import shutil
import subprocess
import wave

import numpy as np
import pytest
from dbus_fast import Message, Variant

from worthsense.drivers.base import DeviceError
from worthsense.drivers.microphone import RATE_HZ, holds_speech
from worthsense.drivers.webcam import shows_motion
from worthsense.modes import ON
from worthsense.sim.emulators import desktop
from worthsense.sim.emulators.rig import Rig


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"install {' and '.join(missing)}")


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path) as rig:
        yield rig


async def bits_until(driver, wanted, action=None):
    """The bits up to the wanted one. `action` is repeated meanwhile."""
    bits = []
    async with asyncio.timeout(40):
        while wanted not in bits:
            if action:
                await action()
            await asyncio.sleep(0.05)
            if (samples := await driver.read(driver.hookup.clock.now_ns())) is not None:
                bits += samples.values[:, 0].tolist()
    return bits


async def first_bit(rig, device, **options):
    async with rig.driver_for(device, **options)() as driver:
        await driver.apply(ON)
        return driver.buffered().values[0, 0]


@needs("Xvfb", "xdotool")
async def test_x11_tells_the_keyboard_from_the_mouse(rig):
    server = await rig.add(desktop.XServer())
    async with (
        rig.driver_for(server, watch="keyboard", period_s=0.2)() as keyboard,
        rig.driver_for(server, watch="mouse", period_s=0.2)() as mouse,
    ):
        for used, other, line in (
            (keyboard, mouse, ("key", "a")),
            (mouse, keyboard, ("mousemove_relative", "1", "1")),
        ):

            async def act(line=line):
                display = os.environ | {"DISPLAY": server.display}
                await (await asyncio.create_subprocess_exec("xdotool", *line, env=display)).wait()

            for driver in (used, other):
                await driver.apply(ON)
                await bits_until(driver, 0)
            await bits_until(used, 1, act)
            assert set(await bits_until(other, 0)) == {0}
            assert used.notice is None
    (rig.root / "Xauthority").unlink()
    with pytest.raises(DeviceError, match="XAUTHORITY"):
        await first_bit(rig, server)


@needs("dbus-daemon")
@pytest.mark.parametrize("kind", [desktop.Compositor, desktop.Mutter])
async def test_wayland_gives_one_bit_for_both(rig, kind):
    compositor = await rig.add(kind())

    async def touch():
        compositor.touch()

    async with rig.driver_for(compositor, watch="mouse", period_s=0.2)() as driver:
        await driver.apply(ON)
        await bits_until(driver, 0)
        await bits_until(driver, 1, touch)
        await bits_until(driver, 0)
        assert "cannot tell keyboard from mouse" in driver.notice


@needs("dbus-daemon")
async def test_a_service_that_started_before_the_desktop_asks_systemd_for_it(rig):
    compositor = await rig.add(desktop.Compositor())
    variables = ["WAYLAND_DISPLAY=wayland-0", f"XDG_RUNTIME_DIR={rig.root}"]

    def answer(call):
        if call.body == ["org.freedesktop.systemd1.Manager", "Environment"]:
            return Message.new_method_return(call, "v", [Variant("as", variables)])

    async with desktop.private_session_bus(rig.root) as bus:
        with pytest.raises(DeviceError, match="there is no display"):
            await first_bit(rig, compositor, display=None)
        bus.add_message_handler(answer)
        await bus.request_name("org.freedesktop.systemd1")
        async with rig.driver_for(compositor, display=None)() as driver:
            await driver.apply(ON)
            assert compositor.awake


async def test_a_process_counts_by_its_name_however_long(rig):
    table = await rig.add(desktop.Processes())
    (rig.folder("proc/7") / "comm").write_text("gnome-text-edit\n")
    rig.folder("proc/8")  # one that has just ended
    assert await first_bit(rig, table, names=["vim", "/usr/bin/Gnome-text-editor"]) == 1
    assert await first_bit(rig, table, names=["zoo", "gnome"]) == 0


@needs("ffmpeg")
async def test_the_camera_sees_motion_and_not_its_own_settling_or_noise(rig):
    camera, rng = await rig.add(desktop.Camera()), np.random.default_rng(0)
    gains = (0.1, 0.4, 0.7, 0.8, 0.85, 0.9, 1, 1.1, 1.1)
    frames = [gain * camera.scene + rng.normal(0, 10, camera.scene.shape) for gain in gains]
    camera.show(frames)
    assert await first_bit(rig, camera) == 0
    for index, frame in enumerate(frames):
        frame[40:80, 20 + 4 * index : 50 + 4 * index] = 10
    camera.show(frames)
    assert await first_bit(rig, camera) == 1
    assert shows_motion(rng.uniform(0, 3, (4, 768)), 0.01) is None


def spoken(text, voice="en"):
    line = ["espeak-ng", "-v", voice, "--stdout", text]
    with wave.open(
        io.BytesIO(subprocess.run(line, capture_output=True, check=True).stdout)
    ) as file:
        sound, rate_hz = np.frombuffer(file.readframes(2**30), "<i2"), file.getframerate()
    return np.interp(np.arange(3 * RATE_HZ) / RATE_HZ, np.arange(len(sound)) / rate_hz, sound)


@needs("espeak-ng", "arecord")
async def test_the_microphone_tells_speech_from_silence(rig):
    card = await rig.add(desktop.SoundCard())
    assert await first_bit(rig, card) == 0
    card.play(spoken("Shall we move the meeting to Thursday afternoon?"))
    assert await first_bit(rig, card) == 1


@needs("espeak-ng")
def test_quiet_speech_counts_in_noise_and_a_fan_or_a_hum_does_not():
    def heard(sound):
        return holds_speech(sound.astype("<i2").tobytes())

    noise = np.random.default_rng(0).normal(0, 1, 3 * RATE_HZ)
    for voice in ("en", "de", "en+f3"):
        assert heard(0.2 * spoken("I will call you back in a minute", voice) + 60 * noise)
    rumble = np.convolve(noise, np.ones(100), "same")
    hum = np.sin(2 * np.pi * 100 * np.arange(len(noise)) / RATE_HZ)
    assert not any(map(heard, (30 * noise, 4000 * noise, 300 * rumble, 5000 * hum)))
