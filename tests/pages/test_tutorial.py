"""Runs the tutorial's commands as they stand, but on ports that are free."""

import json
import re
import shlex
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from worthsense.cli import app
from worthsense.daemon.broker import free_port
from worthsense.daemon.control import ask
from worthsense.errors import WorthsenseError
from worthsense.formats.trace import open_traces

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
PATIENCE_S = 120


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL))


def until_a_step_has_ended(job):
    deadline_s = time.monotonic() + PATIENCE_S
    while job.poll() is None and time.monotonic() < deadline_s:
        with suppress(WorthsenseError):
            status = ask(Path("state"), "status")
            if status.get("recording", {}).get("trace") or status["energy"].get("today_s"):
                return
        time.sleep(0.2)
    raise AssertionError(f"{job.args} took no step")


def test_the_tutorial_goes_from_record_to_report(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # each worker would import scikit-learn anew
    Path("my.yaml").write_text(blocks("yaml").replace("18830", str(free_port())))
    jobs = []
    try:
        for line in blocks("sh").splitlines():
            program, *words = shlex.split(line)
            if program == "kill":
                while jobs:
                    jobs[-1].terminate()
                    jobs[-1].communicate(timeout=PATIENCE_S)
                    assert jobs.pop().returncode == 0
                continue
            assert program == "worthsense"
            if words[-1] != "&":
                app(words, exit_on_error=False)  # here, since each start would import all anew
                continue
            words[-1:] = ["--port", "0"] if words[0] == "ui" else []
            jobs.append(subprocess.Popen([*cli.command, *words], stdout=subprocess.PIPE, text=True))
            if words[0] == "ui":
                with build_opener(ProxyHandler({})).open(
                    jobs[-1].stdout.readline().strip()
                ) as page:
                    assert 'data-value="chosen.json"' in page.read().decode()
            else:
                until_a_step_has_ended(jobs[-1])
    finally:
        for job in jobs:
            job.kill()
            job.communicate()

    recorded, _ = open_traces(Path("traces"))
    assert {span.label for span in recorded.spans("activity", 0, recorded.duration_ns)} == {"still"}
    recorded.release()
    for page in ("report.html", "stranger.html"):
        assert "Sensing energy saved" in Path(page).read_text()
    capsys.readouterr()
    app(["report", "replayed", "--config", "my.yaml", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["tasks"]["activity"]["accuracy"] > 0.8
    assert found["always_on"]["sensing_saving"] > 0.5
