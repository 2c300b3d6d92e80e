"""Each gets one clear line and a non-zero exit, and leaves nothing behind."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

POLICY = {"version": 1, "family": "static", "contexts": ["still"], "setting": "slow"}
DAMAGE = {
    "missing": None,
    "empty": lambda content: b"",
    "cut off": lambda content: content[: len(content) // 2].rpartition(b",")[0] or content[:30],
    "wrong": lambda content: b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 20,
}
CASES = {
    "traces/sim1.trace": "train {0}/traces/sim1.trace --out {0}/out",
    "model/recogniser.npz": "replay {0}/traces --model {0}/model --decisions {0}/out/steps.csv",
    "model/steps.csv": "optimize {0}/model --out {0}/out",
    "policy.json": "replay {0}/model --policy {0}/policy.json --decisions {0}/out.csv",
    "config.yaml": "run --config {0}/config.yaml --state {0}/out",
    "walk.csv.gz": "import csv {0}/walk.csv.gz --out {0}/out",
    "hapt/acc_exp02_user01.txt": "import hapt {0}/hapt --out {0}/out",
    "hapt/labels.txt": "import hapt {0}/hapt --out {0}/out",
}


@pytest.fixture
def folder(tmp_path, sim_traces, model):
    shutil.copytree(
        sim_traces, tmp_path / "traces", ignore=shutil.ignore_patterns("*-shm", "*-wal")
    )
    shutil.copytree(model, tmp_path / "model")
    (tmp_path / "policy.json").write_text(json.dumps(POLICY))
    (tmp_path / "config.yaml").write_text("sensors: {gps: {driver: sim, modes: [off, on]}}")
    rows = "".join(f"{row / 50},0,0,1\n" for row in range(500))
    (tmp_path / "walk.csv.gz").write_bytes(gzip.compress(f"time,x,y,z\n{rows}".encode()))
    (tmp_path / "hapt").mkdir()
    (tmp_path / "hapt/labels.txt").write_text("1 1 4 1 250\n1 1 5 251 500\n2 1 5 1 500\n")
    for experiment in (1, 2):
        (tmp_path / f"hapt/acc_exp0{experiment}_user01.txt").write_text("0.0 0.0 1.0\n" * 500)
    return tmp_path


def refusal(cli, folder, command):
    before = sorted(folder.rglob("*"))
    line = cli.fails(*command.format(folder).split())
    assert sorted(folder.rglob("*")) == before
    return line


@pytest.mark.parametrize(
    ("name", "damage"),
    # A person's recordings may be left out on purpose.
    [(n, d) for n in CASES for d in DAMAGE if (n, d) != ("hapt/acc_exp02_user01.txt", "missing")],
)
def test_a_damaged_file_is_named(cli, folder, name, damage):
    path = folder / name
    if DAMAGE[damage]:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    else:
        path.unlink()
    assert path.name in refusal(cli, folder, CASES[name])


def test_a_trace_that_lacks_only_its_last_bytes_is_refused(cli, folder):
    path = folder / "traces/sim2.trace"
    path.write_bytes(path.read_bytes()[:-10])
    assert "cut off" in refusal(cli, folder, "replay {0}/traces --decisions {0}/out.csv")


@pytest.mark.parametrize("source", ["{0}/model", "{0}/traces --model {0}/model"])
def test_a_policy_for_other_settings_is_refused(cli, folder, source):
    (folder / "policy.json").write_text(json.dumps(POLICY | {"setting": "turbo"}))
    command = f"replay {source} --policy {{0}}/policy.json --decisions {{0}}/out.csv"
    assert "policy.json: the policy was made for other settings" in refusal(cli, folder, command)


def test_newer_formats_are_refused(cli, folder):
    (folder / "policy.json").write_text(json.dumps(POLICY | {"version": 99, "novel": True}))
    with closing(sqlite3.connect(folder / "traces/sim1.trace")) as trace:
        trace.execute("PRAGMA user_version = 99")
    for name in ("policy.json", "traces/sim1.trace"):
        assert "version 99" in refusal(cli, folder, CASES[name])


def test_what_a_user_made_is_never_overwritten(cli, folder):
    (folder / "model/recogniser.npz").unlink()
    steps = (folder / "model/steps.csv").read_bytes()
    assert "did not write" in refusal(cli, folder, "train {0}/traces --out {0}/model")
    command = "replay {0}/model --decisions {0}/model/steps.csv"
    assert "not overwritten" in refusal(cli, folder, command)
    assert (folder / "model/steps.csv").read_bytes() == steps


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("replay {0}/hapt", "worthsense import"),
        ("replay {0}/traces --people 7", "sim1, sim2"),
        ("import fitbit {0}/hapt --out {0}/out", "hapt"),
        ("train {0}/traces", "--out"),
    ],
)
def test_a_wrong_argument_is_named(cli, folder, command, cause):
    assert cause in refusal(cli, folder, command)
