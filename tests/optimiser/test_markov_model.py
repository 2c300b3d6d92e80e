from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_tables import random_table, replay_figures, table_of

from worthsense.errors import InputError
from worthsense.formats.outcomes import BLANK
from worthsense.lab.optimiser.markov import MarkovModel
from worthsense.lab.optimiser.objectives import accuracy, balanced_accuracy, macro_f1
from worthsense.lab.optimiser.scoring import replay
from worthsense.policies.rollout import roll_out
from worthsense.policies.table import Action, Assignment, TableFile, TablePolicy

SENSORS = {"motion": ["on", "off", "on", "off"], "gps": ["off", "on", "on", "on_every_1"]}


def random_tables(table, count, seed=0, longest_sleep_steps=0, rechecks=False):
    rng, shape = np.random.default_rng(seed), (count, *[2] * rechecks, len(table.contexts) + 1)
    sleeps = rng.integers(longest_sleep_steps + 1, size=shape) * rng.integers(2, size=shape)
    return rng.integers(len(table.settings), size=shape), sleeps


def by_the_paper(table, assigned):
    """Equation 1, pair by pair, from counts taken here."""
    count = len(table.contexts)
    moves = np.zeros((count, count))
    np.add.at(moves, (table.truth[:-1], table.truth[1:]), 1)
    said = np.zeros((len(table.settings), count, count))
    for setting, answers in enumerate(table.answers.T):
        np.add.at(said[setting], (table.truth, answers), 1)
    moves, said = (each / each.sum(axis=-1, keepdims=True) for each in (moves, said))
    pairs = list(product(range(count), repeat=2))
    chain = np.array([[moves[c, d] * said[assigned[p], d, q] for d, q in pairs] for c, p in pairs])
    confusion = np.linalg.matrix_power(chain, 2**16)[0].reshape(count, count)
    return confusion, confusion.sum(axis=0) @ table.current_ma[assigned[:count]]


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(2, 7), st.sampled_from([2, 30]), st.sampled_from([3, 900]))
def test_the_model_is_the_papers_chain(seed, contexts, bout_steps, batch):
    """Small batches get the dense solve, and large ones are solved by bouts."""
    table = random_table(seed, contexts, steps=4000, bout_steps=bout_steps)
    tables, _ = random_tables(table, batch, seed)
    found = MarkovModel(table).evaluate(tables)
    for member in (0, -1):
        confusion, current_ma = by_the_paper(table, tables[member])
        assert found.confusion[member, :, :-1] == pytest.approx(confusion, abs=1e-9)
        assert found.current_ma[member] == pytest.approx(current_ma, rel=1e-9)


@pytest.mark.parametrize(("wakes", "rechecks"), [(False, False), (True, False), (True, True)])
@settings(max_examples=2)
@given(seed=st.integers(0, 999), contexts=st.integers(2, 4))
def test_the_model_agrees_with_a_long_simulation(wakes, rechecks, seed, contexts):
    table = random_table(seed, contexts, steps=30_000, bout_steps=10, modes=SENSORS)
    if wakes:
        table = replace(
            table, warmup_steps=np.array([0, 2, 2, 1, 0]), wake_mas=np.array([9.0, 40, 49, 0, 0])
        )
    tables = random_tables(table, 12, seed, 5, rechecks)
    modelled = MarkovModel(table, rechecks=rechecks).evaluate(*tables, delays=True)
    replayed = replay(TablePolicy(*tables), table).performance()
    assert modelled.confusion == pytest.approx(replayed.confusion, abs=0.015)
    assert modelled.current_ma == pytest.approx(replayed.current_ma, rel=0.02)
    assert modelled.sensor_shares == pytest.approx(replayed.sensor_shares, abs=0.02)
    assert modelled.delay_steps == pytest.approx(replayed.delay_steps, rel=0.15, abs=0.04)


def test_a_large_batch_with_sleeps_gives_what_its_members_give_alone():
    table = random_table(contexts=6, steps=5000)
    model, (tables, sleeps) = MarkovModel(table), random_tables(table, 500, longest_sleep_steps=40)
    together = model.evaluate(tables, sleeps).confusion
    for member in range(0, 500, 50):
        alone = model.evaluate(tables[member, None], sleeps[member, None]).confusion
        assert together[member] == pytest.approx(alone[0], abs=1e-9)


def test_the_naive_model_takes_each_context_to_run_in_its_own_setting():
    truth = [0, 0, 1, 1] * 50 + [0]
    table = table_of(truth, [[0] * 201, truth], [30, 50, 20])
    model, tables = MarkovModel(table), np.array([[0, 1, 0]])
    naive, markov = model.evaluate_naively(tables), model.evaluate(tables)
    assert (accuracy(naive), naive.current_ma) == (pytest.approx([1]), pytest.approx([40]))
    # In fact the cheap setting never sees the change.
    assert (accuracy(markov), markov.current_ma) == (pytest.approx([0.5]), pytest.approx([30]))


@pytest.mark.parametrize(("start", "share", "current_ma"), [(0, 0.75, 30), (1, 0.25, 50)])
def test_a_reducible_chain_is_followed_from_its_start(start, share, current_ma):
    table = table_of([0, 0, 0, 1] * 50 + [0], [[0] * 201, [1] * 201], [30, 50, 20])
    found = MarkovModel(table).evaluate(np.array([[0, 1, start]]))
    assert (accuracy(found)[0], found.current_ma[0]) == pytest.approx((share, current_ma))


@settings(max_examples=15)
@given(st.permutations(range(4)), st.integers(0, 999))
def test_renaming_contexts_changes_nothing(order, seed):
    table = random_table(seed, contexts=4)
    table.answers[:, :2] = [1, 2]  # these can trap a table
    new_code, (tables, sleeps) = np.array(order), random_tables(table, 60, seed, 3)
    renamed = replace(table, truth=new_code[table.truth], answers=new_code[table.answers])
    columns = [*new_code.argsort(), 4]
    before = MarkovModel(table).evaluate(tables, sleeps)
    after = MarkovModel(renamed).evaluate(tables[:, columns], sleeps[:, columns])
    assert accuracy(after) == pytest.approx(accuracy(before), abs=1e-9)
    assert after.current_ma == pytest.approx(before.current_ma, abs=1e-8)


@pytest.mark.parametrize("last_steps", [1, 40], ids=["seen only last", "never left"])
def test_a_context_at_the_end_does_not_swallow_the_chain(last_steps):
    truth = ([0] * 10 + [1] * 10) * 10 + [2] * last_steps
    table = table_of(truth, [[2] * len(truth)], [30, 20])
    found = MarkovModel(table).evaluate(np.zeros((1, 4), int))
    assert accuracy(found) == pytest.approx([last_steps / len(truth)])


def test_a_context_that_is_only_an_answer_earns_no_score():
    table = table_of([0, 0, 1, 1] * 9, [[0, 2, 1, 1] * 9], [30, 20])
    found = MarkovModel(table).evaluate(np.zeros((1, 4), int))
    assert found.confusion.sum() == pytest.approx(1)
    assert balanced_accuracy(found) == pytest.approx([(0.5 + 1) / 2])
    assert macro_f1(found) == pytest.approx([(2 / 3 + 1) / 2])


def test_a_step_is_charged_for_the_setting_that_ran_in_it():
    table = table_of([0, 0, 1], [[0, 0, 1], [0, 0, 1]], [30, 90, 20])
    policy = TablePolicy(np.array([[0, 1, 0]]), np.zeros((1, 3), int))
    assert replay(policy, table).performance().current_ma == pytest.approx([30])


def test_empty_cells_are_wrong_as_answers_and_unscored_as_truth():
    table = random_table()
    table.answers[::7, 1], table.truth[100:300] = BLANK, BLANK
    tables = np.ones((1, 4), int)
    expected = pytest.approx(table.fixed_accuracy()[1], abs=0.002)
    assert accuracy(MarkovModel(table).evaluate(tables))[0] == expected
    assert accuracy(replay(TablePolicy(tables, 0 * tables), table).performance())[0] == expected


def test_no_transition_is_counted_between_segments():
    truth = [0, 0, 1, 1, 0, 0, 2, 2, 1, 1, 2, 2]
    table = table_of(truth, [truth], [30, 20], starts=np.arange(12) % 6 == 0)
    transitions = MarkovModel(table).transitions
    assert transitions[0, 2] == transitions[2, 0] == 0


def test_scoring_gives_the_figures_of_a_plain_replay():
    table = random_table(warmup_steps=np.array([0, 1, 2, 0, 0]), wake_mas=np.arange(5.0)[::-1])
    table.starts[::400] = True
    policy = TablePolicy(*random_tables(table, 9, longest_sleep_steps=9))
    scored, (right, current_ma) = replay(policy, table).performance(), replay_figures(policy, table)
    assert accuracy(scored) == pytest.approx(right)
    assert scored.current_ma == pytest.approx(current_ma)


def test_only_sensors_that_were_off_pay_for_waking_and_their_charges_add_up():
    modes = {"a": ["5hz", "50hz", "off", "5hz", "off"], "b": ["off", "off", "on", "on", "off"]}
    wake_mas = np.array([6.0, 6, 40, 46, 0, 0])
    table = random_table(settings=5, modes=modes, wake_mas=wake_mas, step_s=2.0)
    assert table.switch_ma[:, 3].tolist() == [20, 20, 3, 0, 23, 23]
    assert table.switch_ma[0, 1] == 0


def test_a_new_answer_can_be_checked_at_once():
    said = [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0]
    row = Assignment(setting="s0", sleep_steps=3, when_new=Action(setting="s1"))
    file = TableFile(contexts=("c00", "c01"), start="s0", table={"c00": row, "c01": row})
    table = table_of([0] * 11, [said, [0] * 11], [30, 50, 20])
    moves = list(roll_out(file.build(table.contexts, table.settings, None), table))
    assert [each.settings[0] for each in moves] == [0, 1, -1, -1, -1, 0, 1, 1, -1, -1, -1]
    assert [each.contexts[0] for each in moves] == said


def test_too_many_contexts_are_refused():
    with pytest.raises(InputError, match="up to 40 contexts, and the table has 41"):
        MarkovModel(table_of(range(41), [range(41)], [30, 20]))
