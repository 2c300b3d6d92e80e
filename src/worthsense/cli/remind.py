from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter, validators

from worthsense.cli.output import JsonFlag, print_json, print_table, progress_bar
from worthsense.errors import concerning

if TYPE_CHECKING:
    from worthsense.lab.reminders.experiment import Result

remind = App(name="remind", help="Reminders that learn how you want to be reminded.")


@remind.command
def evaluate(
    table: Path,
    /,
    *,
    target: str,
    none: str | None = None,
    preset: Literal["default", "paper"] = "default",
    folds: Annotated[int, Parameter(validator=validators.Number(gte=2, lte=100))] = 10,
    runs: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = 1,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    jobs: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=256))] = None,
    rules: bool = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare Zero-R, a decision tree, XCS and the default learner on a table.

    Example: `worthsense remind evaluate answers.csv --target reminder`

    Args:
        table: A CSV file with a header, and a row for each example.
        target: The column to predict. Every other column is a feature.
        none: The class that means "do not remind", for the two-class problem. By default it is
            `none` or `0`, if the target has one of them and more than two classes.
        preset: XCS's parameters: scaled to the table, or those of Shankar and Louis.
        folds: How many stratified folds.
        runs: How often XCS is trained on each fold.
        seed: Decides the folds and XCS's random choices.
        jobs: How many folds run at once. By default, one on each core.
        rules: Also print, in words, what XCS and the default learner learn from all the rows.
    """
    from joblib import cpu_count

    from worthsense.lab.reminders.examples import read_examples
    from worthsense.lab.reminders.experiment import cross_validate, stratified_folds
    from worthsense.reminders.blend import Blend
    from worthsense.reminders.model import Model, condensed_xcs

    examples = read_examples(table, target)
    if none is None and len(examples.classes) > 2:
        none = next((name for name in ("none", "0") if name in examples.classes), None)
    with concerning(table):
        problems = [examples] if none is None else [examples, examples.one_against_rest(none)]
        fold_of = stratified_folds(examples.labels, folds, seed)
    own, *two_class = (
        cross_validate(
            problem,
            fold_of,
            preset=preset,
            runs=runs,
            seed=seed,
            jobs=min(jobs or cpu_count(), folds),
            progress=progress_bar,
        )
        for problem in problems
    )
    in_words = {
        name: [*map(str, Model(examples.table, examples.labels, examples.classes, fit).rules())]
        for name, fit in (("xcs_condensed", condensed_xcs), ("default", Blend))
        if rules
    }
    if as_json:
        print_json(
            {
                "rows": len(examples.labels),
                "unlabelled_rows": examples.unlabelled_rows,
                **_as_json(own),
                "two_class": _as_json(two_class[0]) if two_class else None,
                **({"rules": in_words} if rules else {}),
            }
        )
        return
    left_out = f" ({examples.unlabelled_rows} more have no class)" * bool(examples.unlabelled_rows)
    print(f"{len(examples.labels)} rows{left_out}, {folds} stratified folds.")
    for result in (own, *two_class):
        _print_result(result)
    for name, lines in in_words.items():
        print(f"\nRules of {name}:", *map(_printable, lines), sep="\n")


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _as_json(result: "Result") -> dict[str, object]:
    return {
        "classes": result.classes,
        "accuracy": result.accuracy,
        "fold_accuracy": {name: each.tolist() for name, each in result.fold_accuracy.items()},
        "rule_count": result.rules,
        "against_tree": {name: each._asdict() for name, each in result.against_tree().items()},
    }


def _print_result(result: "Result") -> None:
    print(f"\nClasses: {_printable(', '.join(result.classes))}")
    verdicts = result.against_tree()
    print_table(
        ("learner", "accuracy", "rules", "against the tree", "p"),
        (
            (
                name,
                f"{accuracy:.1%}",
                f"{result.rules[name]:.0f}" if name in result.rules else "-",
                verdicts[name].inference if name in verdicts else "-",
                f"{verdicts[name].p_value:.3f}" if name in verdicts else "-",
            )
            for name, accuracy in result.accuracy.items()
        ),
    )
