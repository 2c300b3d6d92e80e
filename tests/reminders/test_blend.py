from itertools import product

import numpy as np
import pytest

from worthsense.reminders.blend import Blend
from worthsense.reminders.trees import Trees


def unseen_accuracy(rule, rows, width, slips=0.0):
    rng = np.random.default_rng(1)
    bits = rng.random((rows + 500, width)) < 0.5
    labels = rule(bits.astype(int).T)
    classes = labels.max() + 1
    given = np.where(rng.random(rows) < slips, (labels[:rows] + 1) % classes, labels[:rows])
    scores = Blend(bits[:rows], given, classes).scores(bits[rows:])
    assert scores.sum(axis=1) == pytest.approx(1)
    return np.mean(scores.argmax(axis=1) == labels[rows:])


@pytest.mark.parametrize(
    "rule",
    [
        lambda b: np.where(b[7], 0, np.where(b[30], 1, 2 + b[53])),
        lambda b: 2 * (b[1] ^ b[20]) + (b[20] ^ b[44]),
    ],
)
def test_a_four_way_rule_is_found_in_350_answers_despite_slips(rule):
    assert unseen_accuracy(rule, 350, 54, slips=0.1) >= 0.95


def test_near_copies_of_a_strong_bit_do_not_crowd_out_a_weaker_one():
    rng = np.random.default_rng(0)
    strong, second, weak = rng.random((3, 300)) < 0.5
    copies = strong ^ (rng.random((12, 300)) < 0.03)
    labels = np.where(strong, 0, np.where(second, 1, 2 + weak))
    trees = Trees(np.vstack([strong, second, weak, copies]).T, labels, 4)
    assert sorted(action for _, action in trees.conditions()) == [0, 1, 2, 3]


def test_many_weak_hints_add_up():
    assert unseen_accuracy(lambda b: (b[:15].sum(axis=0) > 7).astype(int), 400, 20) >= 0.9


def test_leaving_a_row_out_in_closed_form_equals_fitting_without_it():
    rng = np.random.default_rng(0)
    bits, labels = rng.random((14, 3)) < 0.5, rng.integers(3, size=14)
    refitted = [
        Trees(np.delete(bits, row, 0), np.delete(labels, row), 3).probabilities(bits)[row, label]
        for row, label in enumerate(labels)
    ]
    assert Trees(bits, labels, 3).held_out() == pytest.approx(refitted)


def test_a_bit_that_explains_nothing_is_in_no_rule():
    bits = np.array(list(product([False, True], repeat=5)))
    conditions = Trees(bits, bits[:, 3].astype(int), 2).conditions()
    assert set(conditions) == {(((3, False),), 0), (((3, True),), 1)}
