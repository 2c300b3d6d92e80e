import json
import subprocess
import sys

import pytest

from worthsense.errors import InputError
from worthsense.lab.cmdp import drawing
from worthsense.lab.cmdp.problem import read_problem
from worthsense.lab.cmdp.report import analyse
from worthsense.policies.budget.thresholds import ThresholdFile
from worthsense.progress import quietly

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["scipy", "sklearn", "matplotlib", "moocore", "joblib"]))
from worthsense.cli import main
main()
"""


def test_a_plain_install_solves_and_writes_the_policy(wearable_path, tmp_path):
    out = tmp_path / "thresholds.json"
    line = [sys.executable, "-c", WITHOUT_EXTRAS, "cmdp", wearable_path, "--json", "--out", out]
    result = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    assert result["data_usage"] == pytest.approx(0.25)
    assert result["lagrange_multiplier"] > 0
    assert result["error"] < result["uniform"]["error"] - 0.02
    assert ThresholdFile.load(out).mix == result["thresholds"]["mix"]


def test_it_says_when_the_limit_does_not_bind(cli, wearable_path):
    assert "limit of 0.9 does not bind" in cli("cmdp", wearable_path, "--data-limit", 0.9)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("0.890", "0.790", r"transitions: row 2 \(walking\) sums to 0.9, and must sum to 1"),
        ("data_limit: 0.25", "data_limit: -0.25", "data_limit: -0.25 is negative"),
        ("0.890, 0.010", "0.900", "row 2 .* has 3 entries for 4 activities"),
        ("0.890, 0.010", "0.910, -0.010", "transitions.*greater than or equal to 0"),
        ("name: cycling", "name: Still", "'still' stands twice"),
        ("capacity: 20", "capacity: 0", "battery_capacity"),
        ("capacity: 20", "capacity: 99999999", "battery_capacity"),
        ("drain: always", "charge_probability: 0.1", "either charge_probability or charge_spells"),
        ("drain: always", "drain: never", "'always' or 'when_connected'"),
        ("drain: always", "version: 2", "upgrade worthsense"),
        ("error: 0.45", "error: .nan", "error"),
    ],
)
def test_a_bad_problem_names_its_fault(wearable_path, tmp_path, before, after, message):
    path = tmp_path / "bad.yaml"
    path.write_text(wearable_path.read_text().replace(before, after))
    with pytest.raises(InputError, match=f"bad.yaml: .*{message}"):
        read_problem(path)


def test_activities_that_never_meet_are_refused(wearable):
    apart = [[1, 0, 0, 0], [0, 0.5, 0.5, 0], [0, 0.5, 0.5, 0], [0.5, 0.5, 0, 0]]
    with pytest.raises(InputError, match="both of still, walking"):
        wearable.changed(transitions=apart)


def test_the_drawings_take_any_name(wearable, tmp_path):
    problem = wearable.changed(activities=[{"name": r"$\oops$", "error": 0.1}], transitions=[[1]])
    drawing.draw_thresholds(analyse(problem), tmp_path / "thresholds.png")
    drawing.draw_sweep(problem, tmp_path / "sweep.png", quietly)
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"] * 2
