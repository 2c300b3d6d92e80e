"""The longest sleep and the audits, which every optimised policy carries."""

from dataclasses import replace

import numpy as np
import pytest
from made_tables import random_table, table_of

from worthsense.lab.optimiser.family import Search
from worthsense.lab.optimiser.front import optimize
from worthsense.lab.optimiser.guarding import audit_setting
from worthsense.policies.base import ASLEEP
from worthsense.policies.rollout import roll_out
from worthsense.policies.safety import Agreement
from worthsense.policies.stored import Safety
from worthsense.policies.table import TableFile


def run(table, sleep_steps, longest_sleep_steps=100):
    """Each step as a letter for its setting, and the results of the audits."""
    policy = TableFile(
        contexts=table.contexts,
        start="s0",
        table={name: {"setting": "s0", "sleep_steps": sleep_steps} for name in table.contexts},
        safety=Safety(
            longest_sleep_steps=longest_sleep_steps, audit_setting="s1", audit_every_steps=10
        ),
    ).build(table.contexts, table.settings, None)
    steps = [(m.settings[0], m.contexts[0], policy.agreed()) for m in roll_out(policy, table)]
    settings, contexts, agreed = zip(*steps, strict=True)
    return "".join("rA."[n] for n in settings), contexts, [a for a in agreed if a is not None]


@pytest.fixture
def table():
    truth = [0] * 12 + [1] * 12
    return table_of(truth, [[0] * 24, truth], [30, 90, 20])


def test_an_audit_compares_and_changes_nothing(table):
    assert run(table, 2) == ("r..r.Ar..r..r..Ar..r..r.", (0,) * 24, [True, False])


def test_the_count_of_audits_goes_on_across_segments(table):
    settings, contexts, agreed = run(replace(table, starts=np.arange(24) % 3 == 0), 9)
    assert settings == "r..r.Ar..r..r..Ar.r..r.."
    assert (contexts[15], agreed) == (1, [True])


def test_an_audit_waits_for_its_sensors_to_warm_up(table):
    settings, _, agreed = run(replace(table, warmup_steps=np.array([0, 2, 0])), 50)
    assert (settings, agreed) == ("r....AAA.......AAA......", [True, False])


def test_no_sleep_is_longer_than_the_longest(table):
    assert run(table, 50, longest_sleep_steps=3)[0] == "r...rA..r...r..Ar...r..."


def test_the_audit_has_all_sensors_on_even_where_that_is_not_the_dearest():
    modes = {"gps": ["on", "on", "off"], "wifi": ["off", "on", "on"]}
    assert audit_setting(table_of([0, 1], [[0, 1]] * 3, [90, 80, 30, 20], modes=modes)) == 1


@pytest.mark.parametrize("method", ["static", "table", "duty", "belief"])
def test_every_forecast_by_replay_pays_for_safety(method):
    table = random_table(steps=1000, bout_steps=200)
    points = optimize(table, method, Search(longest_sleep_steps=4, effort=0.05)).points
    assert {point.policy.safety for point in points} == {
        Safety(longest_sleep_steps=4, audit_setting="s3", audit_every_steps=1000)
    }
    moves = list(roll_out(points[0].policy.build(table.contexts, table.settings, None), table))
    settings = np.array([step.settings[0] for step in moves])
    assert np.diff(np.flatnonzero(settings != ASLEEP)).max() <= 5
    assert np.flatnonzero(settings == 3).tolist() == [500]
    assert points[0].current_ma == pytest.approx(np.mean([m.current_ma for m in moves]), abs=0.02)
    agreed = np.mean([step.contexts[0] for step in moves] == table.answers[:, 3])
    assert points[0].policy.forecast.agreement == pytest.approx(agreed, abs=0.03)


def test_the_papers_model_leaves_safety_out():
    points = optimize(random_table(), "table", Search(forecast="markov")).points
    assert {point.policy.safety for point in points} == {None}


def test_chance_seldom_warns_and_a_real_fall_soon_does():
    rng = np.random.default_rng(0)

    def warnings(share):
        agreement = Agreement(0.85)
        for agreed in rng.random(30) < share:
            agreement.add(agreed)
        return agreement.warning is not None

    assert np.mean([warnings(0.85) for _ in range(500)]) < 0.03
    assert np.mean([warnings(0.45) for _ in range(500)]) > 0.9
