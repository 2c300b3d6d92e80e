import json

import numpy as np
import pytest
from scipy.stats import ttest_ind

from worthsense.errors import InputError
from worthsense.lab.reminders.examples import Examples, read_examples
from worthsense.lab.reminders.experiment import LEARNERS, run_fold, stratified_folds, t_test
from worthsense.reminders.encoding import Column, as_table, choose_tests

CLEAN = "hour,place,keys,reminder\n9.5,home,1,none\n13,lab,,speech\n17.25,home,0,none\n"


def read(tmp_path, text, target="reminder"):
    (tmp_path / "table.csv").write_text(text)
    return read_examples(tmp_path / "table.csv", target)


def test_the_command_runs_both_problems(cli, tmp_path):
    rows = [f"{n % 2},{'ab'[n // 2 % 2]},row{n},{n % 4}" for n in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["talk,place,name,kind", *rows, "0,a,last,"]))
    options = ["--target", "kind", "--folds", 2, "--jobs", 1, "--rules", "--json"]
    result = json.loads(cli("remind", "evaluate", tmp_path / "t.csv", *options))
    assert result["accuracy"] == dict.fromkeys(LEARNERS, 1.0) | {"zero_r": 0.25}
    assert result["two_class"]["accuracy"] == dict.fromkeys(LEARNERS, 1.0) | {"zero_r": 0.75}
    assert result["against_tree"]["xcs"] == {"inference": "equal", "p_value": 1.0}
    assert result["against_tree"]["zero_r"]["inference"] == "worse"
    assert (result["rows"], result["unlabelled_rows"]) == (40, 1)
    assert "if talk is 1 and place is b then 3  (right in 10 of 10)" in result["rules"]["default"]


def test_held_out_labels_reach_no_learner():
    rng = np.random.default_rng(0)
    table = {str(n): Column(rng.integers(2, size=240).astype(float)) for n in range(30)}
    fold = run_fold(Examples(table, rng.integers(2, size=240), ("a", "b")), np.arange(240) >= 40)
    assert max(fold.accuracy.values()) < 0.62


@pytest.mark.parametrize("problem", [1, 3])
def test_monks_problems(data, problem):
    train, test = (
        np.loadtxt(data / "monks" / f"monks-{problem}.{part}", usecols=range(7))
        for part in ("train", "test")
    )
    labels, *columns = np.vstack([train, test]).T
    table = {str(n): Column(column) for n, column in enumerate(columns)}
    examples = Examples(table, labels.astype(int), ("0", "1"))
    accuracy = run_fold(examples, np.arange(len(labels)) >= len(train)).accuracy
    assert min(accuracy["xcs"], accuracy["default"]) >= 0.95


def test_folds_are_stratified_and_even():
    labels = np.repeat([0, 1, 2], [55, 42, 3])
    fold_of = stratified_folds(labels, 10, 0)
    assert np.bincount(fold_of).tolist() == [10] * 10
    for label in range(3):
        assert np.ptp(np.bincount(fold_of[labels == label], minlength=10)) <= 1
    with pytest.raises(InputError, match="too few"):
        stratified_folds(labels[:9], 10, 0)


def test_the_t_test_agrees_with_scipy():
    first, second = np.random.default_rng(0).normal([[0.9], [0.8]], 0.05, (2, 10))
    assert t_test(first, second) == ("better", pytest.approx(ttest_ind(first, second).pvalue))


@pytest.mark.parametrize(
    "text",
    [
        "Answers\n\nhour;place;keys;Reminder\n9,5;Home;1;None\n;;;\n13;lab;?;speech\n"
        "17,25; home;0;NONE\n",
        ",hour,place,keys,reminder\n0,9:30,home,1.0,none\n1,13:00,lab,NA,speech\n"
        "2,17:15,home,0.0,none\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    clean, other = read(tmp_path, CLEAN), read(tmp_path, text)
    assert (other.classes, other.labels.tolist()) == (("none", "speech"), [0, 1, 0])
    assert list(other.table) == list(clean.table)
    for name, column in clean.table.items():
        np.testing.assert_equal(vars(other.table[name]), vars(column))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "no header with a column 'reminder'"),
        ("a,a,reminder\n1,2,3\n", "two columns are named 'a'"),
        ("a,reminder\n" + "".join(f"1,{n}\n" for n in range(40)), "40 different values"),
        ("a,reminder\n" + "".join(f"{n},1\n" for n in [*range(20), "2o"]), "line 22.*'2o'"),
        ("a,reminder\n" + "1,1\n" * 50_001, "limit of 50000 rows"),
    ],
    ids=["target", "names", "classes", "slip", "rows"],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_numbers_that_are_read_as_categories_are_pointed_out(tmp_path, caplog):
    examples = read(tmp_path, "doors,reminder\n2,a\n5more,b\n")
    assert examples.table["doors"].words == ("2", "5more")
    assert "'doors' has numbers and words" in caplog.text


def test_a_gap_differs_from_both_values_and_a_row_name_gives_no_bit():
    table = as_table([{"on": 1, "name": "a"}, {"on": 0, "name": "b"}, {"name": "c"}])
    assert choose_tests(table) == [("on", "is", 1), ("on", "is", 0)]
