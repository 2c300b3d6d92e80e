import asyncio

import numpy as np
import pytest

from worthsense.currents import Currents, load_profile
from worthsense.drivers.base import Hookup
from worthsense.drivers.registry import driver_factory
from worthsense.formats.trace import TraceWriter
from worthsense.modes import OFF, ON, WAKE_ON_MOTION, Mode, Sensor
from worthsense.samples import CHANNELS, DAY_S, NS_PER_S, Kind, Samples, to_ns
from worthsense.sim.clock import VirtualClock
from worthsense.sim.person import Person

RECORDED = (Kind.ACCELEROMETER, Kind.GPS, Kind.WIFI, Kind.HEART_RATE, Kind.METER)


class Rig:
    """Drivers found by entry point, on one virtual clock."""

    def __init__(self, warmup_s=0.0):
        self.clock, self.shared = VirtualClock(), {}
        self.sensors = {kind.value: Sensor(kind, warmup_s) for kind in Kind}
        self.currents = Currents(load_profile("galaxy-s4"), self.sensors)

    def driver(self, name, kind, **options):
        hookup = Hookup(kind, self.sensors[kind], self.clock, self.currents, shared=self.shared)
        return driver_factory(name, options, hookup, "test")()

    async def read_at(self, driver, seconds):
        await self.clock.advance_to(to_ns(seconds))
        return await driver.read(to_ns(seconds))


@pytest.fixture
def trace(tmp_path):
    """A minute at 50 Hz. Each value is its time in seconds, but 0 in the first ten."""
    t_ns = np.arange(3000) * 20_000_000
    with TraceWriter(tmp_path / "ramp.trace") as writer:
        for kind in RECORDED:
            values = np.tile(
                (t_ns / NS_PER_S * (t_ns >= 10 * NS_PER_S))[:, None], len(CHANNELS[kind])
            )
            writer.add(kind, kind, Samples(t_ns, values))
    return tmp_path / "ramp.trace"


@pytest.mark.parametrize("kind", RECORDED)
async def test_a_trace_driver_yields_nothing_while_off_or_warming_up(trace, kind):
    rig, on = Rig(warmup_s=3), Mode.parse("50hz") if kind is Kind.ACCELEROMETER else ON
    async with rig.driver("trace", kind, path=trace) as driver:
        assert await rig.read_at(driver, 10) is None
        for woken_s in (10, 30):
            await driver.apply(on)
            assert not await rig.read_at(driver, woken_s + 2)
            await driver.apply(on)
            samples = await rig.read_at(driver, woken_s + 5)
            assert samples.values[:, 0] == pytest.approx(woken_s + 3 + np.arange(100) / 50)
            await driver.apply(OFF)
            assert await rig.read_at(driver, woken_s + 20) is None


async def test_a_slower_rate_yields_only_its_own_samples(trace):
    rig = Rig()
    async with rig.driver("trace", Kind.ACCELEROMETER, path=trace) as driver:
        await driver.apply(Mode.parse("5hz"))
        reads = [await rig.read_at(driver, 2.56 * step) for step in range(1, 11)]
    assert Samples.join(reads).t_ns.tolist() == list(range(0, to_ns(25.6), to_ns(0.2)))


async def test_wake_on_motion_yields_a_flag_and_no_samples(trace):
    rig = Rig()
    async with rig.driver("trace", Kind.ACCELEROMETER, path=trace) as driver:
        await driver.apply(WAKE_ON_MOTION)
        reads = [await rig.read_at(driver, seconds) for seconds in (9, 20)]
    assert [(len(each), each.moved) for each in reads] == [(0, False), (0, True)]


async def test_the_meter_and_the_battery_follow_the_settings():
    rig = Rig()
    meter, gps = rig.driver("sim", Kind.METER), rig.driver("sim", Kind.GPS)
    battery = rig.driver("sim", Kind.BATTERY, capacity_mah=1000)
    await meter.apply(ON)
    await battery.apply(ON)
    assert (await rig.read_at(meter, 3600)).values.mean() == pytest.approx(20, rel=0.01)
    await gps.apply(ON)
    assert (await rig.read_at(meter, 7200)).values.mean() == pytest.approx(60, rel=0.01)
    assert (await rig.read_at(battery, 7200)).values[0, :2] == pytest.approx([0.92, 0])
    assert (await rig.read_at(battery, 22 * 3600)).values[0, :2] == pytest.approx([1, 1])


@pytest.mark.parametrize("sensor", ["accelerometer", "gps", "wifi", "heart_rate"])
def test_a_seed_gives_the_same_signals_however_they_are_read(sensor):
    start_ns, cut_ns, end_ns = to_ns(2000), to_ns(2777.7), to_ns(5000)
    whole = Person(3).read(sensor, start_ns, end_ns)
    person = Person(3)
    late, early = person.read(sensor, cut_ns, end_ns), person.read(sensor, start_ns, cut_ns)
    assert len(whole) > 100
    np.testing.assert_array_equal(Samples.join([early, late]).values, whole.values)
    assert not np.array_equal(Person(4).read(sensor, start_ns, end_ns).values[:9], whole.values[:9])


@pytest.mark.parametrize("seed", range(20))
def test_every_day_is_whole_and_has_every_context(seed):
    person = Person(seed, 3 * DAY_S)
    spans = person.spans("activity", 0, person.duration_ns)
    assert all(span.start_ns < span.end_ns for span in spans)
    assert [span.start_ns for span in spans[1:]] == [span.end_ns for span in spans[:-1]]
    first_day = {span.label for span in spans if span.end_ns <= to_ns(DAY_S)}
    assert first_day == {"still", "walking", "running", "cycling", "vehicle"}
    assert person.is_asleep(to_ns(290))


async def test_the_virtual_clock_wakes_sleepers_in_order_at_their_times():
    clock, woken = VirtualClock(), []

    async def sleeper(t_ns):
        await clock.sleep_until(t_ns)
        woken.append(clock.now_ns())

    sleepers = [asyncio.create_task(sleeper(t_ns)) for t_ns in (30, 10, 99)]
    await asyncio.sleep(0)
    await clock.advance_to(50)
    assert (woken, clock.now_ns()) == ([10, 30], 50)
    sleepers[-1].cancel()
