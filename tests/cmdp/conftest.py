import importlib.util
from pathlib import Path

import pytest

from worthsense.lab.cmdp.problem import read_problem

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def lp():
    """The linear program that the benchmark times, which shares no code with the solver."""
    spec = importlib.util.spec_from_file_location("cmdp_lp", ROOT / "benchmarks/cmdp_lp.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def wearable_path():
    return ROOT / "configs/cmdp/wearable.yaml"


@pytest.fixture(scope="session")
def wearable(wearable_path):
    return read_problem(wearable_path)


@pytest.fixture(scope="session")
def example(data):
    return read_problem(data / "cmdp/example.yaml")


@pytest.fixture(scope="session")
def wide(data):
    return read_problem(data / "cmdp/wide.yaml")
