import pytest

from worthsense.config import ConfigFile
from worthsense.formats.outcomes import write_outcomes
from worthsense.formats.trace import open_traces
from worthsense.lab.importers.simulated import save_recording
from worthsense.lab.training.plan import make_plan
from worthsense.lab.training.trainer import train
from worthsense.recognition.recogniser import save_recogniser
from worthsense.sim.person import Person

MIXED = """
sensors:
  accelerometer: {driver: sim}
  gps: {driver: sim}
  heart_rate: {driver: sim}
  wifi: {driver: sim}
  time_of_day: {driver: sim}
settings:
  flag: {accelerometer: wake_on_motion}
  slow: {accelerometer: 5hz}
  fast: {accelerometer: 25hz}
  located: {accelerometer: 5hz, gps: on}
  pulse: {heart_rate: on}
  glance: {gps: on_every_6, wifi: on_every_6, time_of_day: on}
tasks:
  activity: {step_s: 5}
"""


@pytest.fixture(scope="session")
def sim_traces(tmp_path_factory):
    """Two people's morning, with their way to work."""
    folder = tmp_path_factory.mktemp("sim-traces")
    for seed in (1, 2):
        save_recording(Person(seed, duration_s=5400), folder)
    return folder


@pytest.fixture(scope="session")
def training(sim_traces, tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "mixed.yaml"
    path.write_text(MIXED)
    traces = open_traces(sim_traces)
    return train(traces, make_plan(traces, ConfigFile.load(path)))


@pytest.fixture(scope="session")
def model(training, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_recogniser(training.recogniser, folder)
    write_outcomes(training.table, folder)
    return folder


@pytest.fixture(scope="session")
def hapt_traces(data, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hapt")
    cli("import", "hapt", data / "hapt", "--out", folder)
    return folder
