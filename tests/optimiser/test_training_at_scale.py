import socket
from dataclasses import replace

import numpy as np
import pytest
from distributed import LocalCluster

from worthsense.currents import Currents, Profile, WakeUp
from worthsense.errors import InputError
from worthsense.formats.trace import Trace, TraceWriter
from worthsense.lab.training import workers
from worthsense.lab.training.examples import Examples
from worthsense.lab.training.plan import Plan, make_plan
from worthsense.lab.training.subsets import with_useful_settings
from worthsense.lab.training.trainer import train
from worthsense.labels import Span
from worthsense.modes import OFF, ON, Sensor
from worthsense.recognition.features import Recipe
from worthsense.samples import NS_PER_S, Kind, Samples, to_ns
from worthsense.sim.sweep import Features


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """The pulse tells rest from exercise, and the accelerometer holds only noise."""
    path, rng = tmp_path_factory.mktemp("pulse") / "a.trace", np.random.default_rng(0)
    seconds, motion_s = np.arange(240) + 0.5, np.arange(0, 240, 0.2) + 0.1
    pulse = rng.normal(60 + 60 * (seconds // 30 % 2), 2)[:, None] * [1, np.nan, np.nan]
    with TraceWriter(path, person="a") as writer:
        for name, t_s, values in (
            ("heart_rate", seconds, pulse),
            ("accelerometer", motion_s, rng.normal(size=(len(motion_s), 3))),
        ):
            writer.add(name, Kind(name), Samples((t_s * NS_PER_S).astype(np.int64), values))
        spans = [Span(to_ns(s), to_ns(s + 30), "re"[s // 30 % 2]) for s in range(0, 240, 30)]
        writer.label("activity", spans)
    return [Trace(path)]


def test_of_a_billion_settings_the_useful_few_are_found():
    """Two of 30 sensors each tell half of the context. A third tells all of it, dearly."""
    rng = np.random.default_rng(0)
    contexts, names = rng.integers(4, size=200), [f"s{index}" for index in range(30)]
    signals = {"s7": contexts % 2, "s19": contexts // 2, "s23": contexts}
    features = {
        (name, ON): Features(
            np.ones(200, bool), rng.normal(signals.get(name, 0 * contexts), 0.05)[:, None]
        )
        for name in names
    }
    measurements = [{"modes": {n: "on"}, "current_ma": 50 if n == "s23" else 1} for n in names]
    profile = Profile(sleep_ma=0, supply_v=5, measurements=measurements)
    sensors = dict.fromkeys(names, Sensor(Kind.HEART_RATE, modes=(OFF, ON)))
    plan = Plan("activity", Recipe(1.0), sensors, {}, Currents(profile, sensors))
    examples = Examples(contexts, np.arange(200) % 5, features)
    chosen = with_useful_settings(plan, 5, examples, workers.Workers(backend="sequential")).settings
    assert "s7+s19" in chosen
    assert len(chosen) <= 5


def test_a_cluster_trains_a_chosen_subset_just_as_the_cores_do(traces, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting processes is slow
    plan = make_plan(traces, max_settings=1)
    wake_ups = {"heart_rate": WakeUp(time_s=1, charge_mas=12)}
    profile = plan.currents.profile.model_copy(update={"wake_ups": wake_ups})
    plan = replace(plan, currents=Currents(profile, plan.sensors))
    local = train(traces, plan).table
    assert (local.settings, local.wake_mas.tolist()) == (("heart_rate",), [12, 0])
    assert local.fixed_accuracy()[0] > 0.9
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        with workers.on_cluster(cluster.scheduler_address) as fitters:
            remote = train(traces, plan, cluster=fitters).table
        assert cluster.workers[0].state.executed_count > 2
    assert (remote.answers == local.answers).all()


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler"), workers.on_cluster(address):
            pass


def test_few_enough_settings_are_all_trained(traces):
    plan = make_plan(traces)
    assert plan.choose_at_most is None
    assert len(plan.settings) == 3 * 2 - 1
