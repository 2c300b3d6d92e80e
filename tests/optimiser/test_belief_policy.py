"""The belief policy as it runs: its filter, its file, its reasons."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from made_tables import random_table

from worthsense.errors import InputError
from worthsense.formats.documents import write_json
from worthsense.lab.optimiser.belief.family import belief_family
from worthsense.lab.optimiser.family import Search
from worthsense.policies.base import ASLEEP, FAILED, NO_ANSWER, NO_CONTEXT
from worthsense.policies.belief import BeliefPolicy, Plans
from worthsense.policies.belief_model import BeliefModel
from worthsense.policies.files import load_policy
from worthsense.policies.rollout import roll_out

STAY = np.array([[0.9, 0.1], [0.2, 0.8]])
FRESH = np.array([[0.8, 0.3], [0.19, 0.69], [0.01, 0.01]])


def reading_each_step(repeats, trust=0.0):
    model = BeliefModel(
        np.array([2, 1]) / 3,
        np.ones(2),
        STAY,
        np.array([1]),
        FRESH[None],
        np.array(repeats).reshape(1, 1, 1, 2),
        np.zeros((1, 3)),
        np.array([trust]),
    )
    nothing = np.zeros((1, 1, 3, 1), int)
    plans = Plans(np.zeros(1, int), np.zeros((1, 1, 3, 1, 2)), nothing, nothing)
    policy = BeliefPolicy(model, plans, np.arange(2), np.arange(1), 3)
    policy.restart()
    return policy


def hear(policy, *answers, confidence=np.nan):
    for answer in answers:
        policy.choose()
        (context,) = policy.observe(np.array([answer]), np.array([confidence]))
    return context


@pytest.mark.parametrize("answers", [(0, 0, 1, 1, 1), (1, 0, 1, 0, 0), (1, 1, 1, 1, 0)])
def test_the_belief_is_the_sum_over_all_histories(answers):
    repeats, chances = (0.5, 0.7), np.zeros(2)
    for path in product(range(2), repeat=len(answers)):
        chance = (2 / 3, 1 / 3)[path[0]] * FRESH[answers[0], path[0]]
        for before, now, earlier, answer in zip(path, path[1:], answers, answers[1:], strict=False):
            copied = repeats[earlier == now] * (before == now)
            heard = copied * (answer == earlier) + (1 - copied) * FRESH[answer, now]
            chance *= STAY[before, now] * heard
        chances[path[-1]] += chance
    policy = reading_each_step(repeats)
    assert hear(policy, *answers) == chances.argmax()
    assert policy.confidence() == pytest.approx(chances.max() / chances.sum())


def test_a_new_answer_counts_by_its_probability():
    sure, unsure = reading_each_step((0, 0), trust=1), reading_each_step((0, 0), trust=1)
    assert [hear(each, 0, 0, 0) for each in (sure, unsure)] == [0, 0]
    assert (hear(sure, 1, confidence=0.99), hear(unsure, 1, confidence=0.5)) == (1, 0)


def test_a_failure_stays_unknown_and_a_strange_context_is_passed_on():
    policy = reading_each_step((0, 0))
    assert hear(policy, NO_ANSWER) == NO_CONTEXT
    assert hear(policy, 0, FAILED, NO_ANSWER) == NO_CONTEXT
    assert (hear(policy, 2), hear(policy, NO_ANSWER), policy.confidence()) == (2, 2, None)
    assert hear(policy, 0) == 0


def test_it_says_why():
    policy, names = reading_each_step((0, 0)), ("home", "work")
    assert policy.reason(names) == "nothing is known, so it reads"
    hear(policy, 0)
    assert policy.reason(names) == "it is 84% sure of home, so it reads"
    hear(policy, 1)
    assert policy.reason(names) == "it may be home (51%) or work (49%), so it reads"


@pytest.fixture(scope="module")
def table():
    table = random_table(3, steps=700, warmup_steps=np.array([0, 0, 1, 2, 0]))
    rng = np.random.default_rng(0)
    right = table.answers == table.truth[:, None]
    confidences = (0.3 + 0.3 * right + 0.4 * rng.random(right.shape)).round(2)
    return replace(table, confidences=confidences, starts=np.arange(700) % 300 == 0)


@pytest.fixture(scope="module")
def candidates(table):
    return belief_family(table, Search(effort=0.1))


def decisions(policy, table):
    return np.array([(moves.settings, moves.contexts) for moves in roll_out(policy, table)])


def test_each_file_decides_as_its_batch_did(table, candidates, tmp_path):
    together = decisions(candidates.policy, table)
    for member in range(0, candidates.policy.size, 2):
        write_json(tmp_path / "policy.json", candidates.file(member))
        policy = load_policy(tmp_path / "policy.json").build(table.contexts, table.settings, None)
        assert (decisions(policy, table)[..., 0] == together[..., member]).all()
    asleep = (together[:, 0] == ASLEEP).mean(axis=0)
    assert asleep[0] > 0.8 > 0.1 > asleep[-1]
    assert any(reading.trust for reading in candidates.file(5).readings.values())


def test_the_order_of_a_tables_contexts_and_settings_changes_nothing(table, candidates):
    file = candidates.file(8)
    turned = table.take_settings([3, 2, 1, 0])
    turned = replace(turned, contexts=table.contexts[::-1], answers=2 - turned.answers)
    own, other = (decisions(file.build(t.contexts, t.settings, None), t) for t in (table, turned))
    assert (own == np.where(other < 0, other, np.array([[3], [2]]) - other)).all()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file, reading: file["prior"].pop(), "prior: expected 3 entries"),
        (lambda file, reading: file["transitions"][0].pop(), "transitions: expected 3 by 3"),
        (lambda file, reading: file.update(prior=[1, 1, 1]), "prior: the shares must add up"),
        (lambda file, reading: file.update(start="turbo"), "none is given for turbo"),
        (lambda file, reading: reading["options"].pop(), "options: expected"),
        (lambda file, reading: reading["fresh"][0].append(0), "greater than 0"),
        (lambda file, reading: reading["options"][0][0].update(values=[1]), "values: expected"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(candidates, tmp_path, damage, cause):
    file = json.loads(candidates.file(8).model_dump_json())
    damage(file, next(iter(file["readings"].values())))
    (tmp_path / "policy.json").write_text(json.dumps(file))
    with pytest.raises(InputError, match=cause):
        load_policy(tmp_path / "policy.json")
