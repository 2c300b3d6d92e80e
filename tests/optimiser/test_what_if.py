from contextlib import closing

import numpy as np
import pytest
from made_tables import random_table

from worthsense.daemon.log import LOG_FILE, SCHEMA
from worthsense.errors import InputError
from worthsense.lab.notebook import with_log, with_mix
from worthsense.lab.optimiser.markov import MarkovModel
from worthsense.samples import NS_PER_S


def test_a_mix_changes_the_shares_and_keeps_each_settings_errors():
    table = random_table(steps=6000)
    mixed = with_mix(table, {"C00": 0.7})
    before, after = np.bincount(table.truth), np.bincount(mixed.truth)
    assert after[0] / after.sum() == pytest.approx(0.7, abs=0.001)
    assert after[1] / after[2] == pytest.approx(before[1] / before[2], rel=0.01)
    assert MarkovModel(mixed).confusions == pytest.approx(MarkovModel(table).confusions, abs=0.05)


@pytest.mark.parametrize(
    ("mix", "cause"),
    [
        ({"flying": 0.1}, "'flying' is never true"),
        ({"c00": 30}, "from 0 to 1, not 30"),
        ({"c00": 0.7, "c01": 0.7}, "add up to 1.4"),
        ({"c00": 0.1, "c01": 0.1, "c02": 0.1}, "add up to 0.3"),
    ],
)
def test_an_impossible_mix_is_named(mix, cause):
    with pytest.raises(InputError, match=cause):
        with_mix(random_table(), mix)


def logged(state, steps, step_s=1):
    """A log of one run, in which every column that is not given holds a zero."""

    def insert(table, row):
        columns = database.execute(f"PRAGMA table_info({table})")
        row = {name: 0 for _, name, _, needed, *_ in columns if needed} | row
        marks = ", ".join("?" * len(row))
        database.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]
        )

    with closing(SCHEMA.open_to_write(state / LOG_FILE)) as database, database:
        insert("runs", {"id": 1, "origin": "real"})
        for at, step in enumerate(steps):
            times = {"start_ns": at * step_s * NS_PER_S, "end_ns": (at + 1) * step_s * NS_PER_S}
            insert("steps", {"run": 1, "task": "activity", "setting": "s0"} | times | step)
    return state


def test_a_log_gives_its_transitions_and_labels_outrank_reports(tmp_path):
    bout = [{"context": "c00"}] * 4 + [{"context": "c02"}] + [{"context": "c00"}] * 5
    corrected = [{"context": "c00", "label": "c01"}] * 5
    table = with_log(random_table(), logged(tmp_path, (bout + corrected) * 20 + bout[:1]))
    assert MarkovModel(table).transitions == pytest.approx(np.array([[0.9, 0.1], [0.2, 0.8]]))
    assert table.current_ma.tolist() == random_table().current_ma.tolist()


def test_a_log_gives_its_measured_currents_and_shifts_the_others(tmp_path):
    steps = [{"context": "c00", "setting": "sleep", "measured_ma": 260, "measured_s": 1}] * 20
    steps += [{"context": "c01", "setting": "s1", "measured_ma": 290, "measured_s": 1}] * 20
    steps += [{"context": "c01", "setting": "s2", "measured_ma": 999, "measured_s": 1}] * 2
    table = random_table()
    expected = table.current_ma + 240
    expected[1] = 290
    assert with_log(table, logged(tmp_path, steps)).current_ma == pytest.approx(expected)


@pytest.mark.parametrize(
    ("contexts", "step_s", "task", "cause"),
    [
        (("c00", "c01"), 5, None, "has steps of 5 s, and the table of 1 s"),
        (("c00", "home"), 1, None, "fewer than two of the table's contexts"),
        (("c00", "c01"), 1, "place", "no steps of task 'place'"),
    ],
)
def test_a_log_that_does_not_fit_is_named(tmp_path, contexts, step_s, task, cause):
    logged(tmp_path, [{"context": name} for name in contexts for _ in range(9)], step_s)
    with pytest.raises(InputError, match=cause):
        with_log(random_table(step_s=1.0), tmp_path, task)
