"""A plain install, away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def call(*line, cwd):
    return subprocess.run(
        list(map(str, line)), cwd=cwd, capture_output=True, text=True, timeout=900
    )


@pytest.mark.parametrize(("source", "hours"), [("wheel", 24), ("git", 1)])
def test_a_plain_install_runs_the_demo(tmp_path, sim_traces, source, hours):
    uv = shutil.which("uv", path=ROOT / ".tools/bin") or shutil.which("uv")
    if uv is None or (source == "git" and not (ROOT / ".git").exists()):
        pytest.skip("needs uv and a git checkout; run 'make test' in one")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT).check_returncode()
        (requirement,) = tmp_path.glob("*.whl")
    call(uv, "venv", "--python", sys.executable, cwd=tmp_path).check_returncode()
    call(uv, "pip", "install", "--python", ".venv", requirement, cwd=tmp_path).check_returncode()
    worthsense = tmp_path / ".venv/bin/worthsense"

    demo = json.loads(call(worthsense, "demo", "--hours", hours, "--json", cwd=tmp_path).stdout)
    assert demo["origin"] == "simulated"
    assert demo["accuracy"] > demo["always_on_accuracy"] - 0.05 > 0.9
    assert demo["current_ma"] < demo["always_on_current_ma"] / 3
    assert demo["mqtt_events"] > hours

    replay = json.loads(call(worthsense, "replay", sim_traces, "--json", cwd=tmp_path).stdout)
    assert replay["accuracy"] > 0.95
    train = call(worthsense, "train", sim_traces, "--out", "model", cwd=tmp_path)
    assert train.returncode == 1
    assert train.stderr.splitlines() == [
        "worthsense: this command needs the 'lab' extra; in the checkout: pip install '.[lab]'"
    ]
