from dataclasses import replace
from itertools import pairwise, product

import moocore
import numpy as np
import pytest
from made_tables import random_table, table_of

from worthsense.errors import InputError
from worthsense.lab.notebook import accuracy, evaluate, optimize, read_table
from worthsense.lab.optimiser.family import Search
from worthsense.lab.optimiser.markov import MarkovModel
from worthsense.lab.optimiser.scoring import replay
from worthsense.lab.optimiser.tables import duty_family

REAL_TABLES = ("egibalec", "shl", "commodity12-1", "commodity12-3")


def volume(table, accuracy, current_ma):
    costs = np.column_stack([1 - np.array(accuracy), current_ma / table.current_ma.max()])
    return moocore.hypervolume(costs, ref=[1, 1.1])


def figures(result):
    return np.array([(point.accuracy, point.current_ma) for point in result.points]).T


def policies(result):
    return [point.policy for point in result.points]


@pytest.mark.parametrize(("settings", "least_share"), [(5, 1 - 1e-9), (13, 0.9999)])
def test_the_search_finds_what_trying_every_table_finds(settings, least_share):
    table = random_table(contexts=4, settings=settings)
    every = MarkovModel(table).evaluate(np.array([*product(*[range(settings)] * 4, [0])]))
    share = volume(table, *figures(optimize(table, "table", forecast="markov"))) / volume(
        table, accuracy(every), every.current_ma
    )
    assert least_share < share < 1 + 1e-9


@pytest.mark.parametrize("name", REAL_TABLES)
def test_the_authors_published_front_is_reached(data, name):
    table = read_table(data / "outcomes" / name)
    authors = np.loadtxt(data / "outcomes" / name / "authors_front.csv", delimiter=",", skiprows=1)
    ours = figures(optimize(table, "table", forecast="markov"))
    assert volume(table, *ours) >= 0.999 * volume(table, *authors.T)


def test_a_seed_repeats_a_search():
    table = random_table(contexts=5, settings=20)
    runs = [optimize(table, forecast="markov", effort=0.05, seed=seed).rows() for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("method", ["static", "table", "duty"])
def test_stored_policies_are_the_ones_that_were_evaluated(method):
    table = random_table(warmup_steps=np.array([0, 0, 1, 1, 0]))
    table.answers[::9, 2] = -1
    result = optimize(table, method, forecast="markov", effort=0.05)
    again = evaluate(table, policies(result), by="markov")
    assert figures(result) == pytest.approx(np.array([accuracy(again), again.current_ma]))
    assert (np.diff(figures(result)) > 0).all()


def test_stored_rechecks_replay_as_the_candidates_did():
    table = random_table()
    table.answers[::9, 2] = -1
    candidates = duty_family(table, Search(effort=0.05))
    members = list(range(candidates.policy.size))[-5:]
    files = [candidates.file(member) for member in members]
    assert any(row.when_new for file in files for row in file.table.values())
    batch = replay(candidates.policy, table).performance()
    assert evaluate(table, files).confusion == pytest.approx(batch.confusion[members])


def test_sleep_saves_current_unless_waking_is_dear():
    table = random_table(bout_steps=200, steps=4000)

    def needed_ma(table, method):
        result = optimize(table, method, forecast="markov", effort=0.1)
        return result.choose(min_accuracy=0.85).point.current_ma - table.sleep_ma

    dear = replace(table, wake_mas=np.array([1e4] * 4 + [0]))
    assert needed_ma(table, "duty") < 0.3 * needed_ma(table, "table")
    assert needed_ma(dear, "duty") > needed_ma(table, "table")


def test_each_quality_has_its_own_front():
    """The cheap setting never sees the rare context, and the dear one errs in the common one."""
    truth = np.array(([0] * 95 + [1] * 5) * 10)
    table = table_of(truth, [0 * truth, truth | (np.arange(1000) % 10 == 0)], [30, 50, 20])
    for quality, best in (
        ("accuracy", "s0"),
        ("balanced-accuracy", "s1"),
        ("macro-f1", "s1"),
        ("delay", "s1"),
        (lambda each: each.confusion[:, 1, 1], "s1"),
    ):
        for forecast in ("markov", "replay"):
            result = optimize(table, "static", quality=quality, forecast=forecast)
            assert result.points[-1].policy.setting == best


def test_the_busiest_sensor_is_relieved_by_taking_turns():
    truth = ([0] * 20 + [1] * 20) * 20 + [0]
    table = table_of(
        truth, [truth, truth], [30, 31, 20], modes={"a": ["on", "off"], "b": ["off", "on"]}
    )
    (point,) = optimize(table, "table", energy="max", forecast="markov").points
    assert (point.accuracy, point.energy) == pytest.approx((1, 0.5))


def test_forecasts_do_not_flatter_the_luckiest_of_many_equal_settings():
    """Errors come in runs. Each setting is right in 70% of the bouts, whichever they are."""
    rng, gaps = np.random.default_rng(0), []
    for _ in range(3):
        truth = np.arange(36) % 3
        answers = np.where(rng.random((40, 36)) < 0.7, truth, (truth + 1) % 3)
        table = table_of(truth.repeat(20), answers.repeat(20, axis=1), [*range(30, 70), 20])
        best = [optimize(table, "static", forecast=by).points[-1] for by in ("replay", "markov")]
        assert best[0].low.accuracy < 0.7 < best[0].high.accuracy
        gaps.append([point.accuracy - 0.7 for point in best])
    default, modelled = np.mean(gaps, axis=0)
    assert abs(default) < 0.07 < modelled


def test_intervals_hold_most_of_what_comes():
    inside = []
    for seed in range(4):
        both = random_table(seed, steps=4000, bout_steps=30)
        seen, unseen = (both.take_steps(half) for half in np.arange(4000).reshape(2, -1))
        points = optimize(seen, effort=0.05).points[::6]
        later = evaluate(unseen, [point.policy for point in points])
        for point, share, ma in zip(points, accuracy(later), later.current_ma, strict=True):
            low, high = point.low, point.high
            assert high.accuracy - low.accuracy < 0.3
            inside += [low.accuracy <= share <= high.accuracy]
            inside += [low.current_ma - 0.01 <= ma <= high.current_ma + 0.01]
    assert np.mean(inside) > 0.8


def test_sleeps_may_be_longer_where_contexts_last_long():
    for bout_steps, longest in ((20, 30), (800, 100)):
        truth = np.arange(4).repeat(bout_steps) % 2
        cheapest = optimize(table_of(truth, [truth], [30, 20]), forecast="markov").points[0]
        assert {row.sleep_steps for row in cheapest.policy.table.values()} == {longest}


@pytest.mark.parametrize("truth", [[0, 1], [0, 0, 0, 1], [0, 1] * 9, [0, -1, 1, -1]])
@pytest.mark.parametrize("method", ["static", "duty"])
def test_tiny_tables_have_a_front(truth, method):
    table = table_of(truth, [np.abs(truth)], [20, 20])
    points = optimize(table, method, effort=0.02).points
    assert all(0 <= point.accuracy <= 1 for point in points)
    assert all(a.current_ma < b.current_ma for a, b in pairwise(points))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "tables"}, "'tables' is no method"),
        ({"forecast": "guess"}, "'guess' is no forecast"),
        ({"quality": "f1"}, "'f1' is no measure of quality"),
        ({"energy": "max"}, "no column for a sensor"),
        ({"method": "duty", "forecast": "naive"}, "knows nothing of sleep"),
        ({"method": "table", "forecast": "naive", "quality": "delay"}, "nothing of delays"),
        ({"quality": lambda each: 1.0}, "a finite number for each policy"),
        ({"effort": 0}, "effort above 0"),
        ({"method": "duty", "longest_sleep_steps": 10**30}, "the limit is 10000"),
    ],
)
def test_what_cannot_be_searched_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        optimize(random_table(), **options)
