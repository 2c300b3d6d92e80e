import pytest
from on_a_rig import run_scenarios


@pytest.fixture(scope="session")
def scenario_failures(request, tmp_path_factory):
    items = [
        item
        for item in request.session.items
        if hasattr(getattr(item, "function", None), "scenario")
        and not any(mark.args[0] for mark in item.iter_markers("skipif"))
    ]
    return run_scenarios(items, [tmp_path_factory.mktemp("rig") for _ in items])


@pytest.fixture
def rig(request, scenario_failures):
    """A scenario is handed a `Rig`. Its test is handed how it ended."""
    return scenario_failures[request.node]
