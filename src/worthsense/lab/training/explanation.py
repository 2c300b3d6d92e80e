"""What a training has learnt well and badly, and where more labels would help."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from worthsense.formats.outcomes import BLANK, OutcomeTable
from worthsense.labels import UNKNOWN
from worthsense.samples import Ints

_ENOUGH_STEPS, _ENOUGH_BOUTS = 100, 3
_GOOD_RECALL = 0.8


@dataclass(frozen=True)
class ContextReport:
    """`recall` and `mistaken_for` are those of the best fixed setting."""

    context: str
    steps: int
    bouts: int
    people: int
    recall: float
    mistaken_for: str | None
    advice: str | None


@dataclass(frozen=True)
class SettingReport:
    setting: str
    accuracy: float
    balanced_accuracy: float
    current_ma: float
    recall: dict[str, float]  # the share of each context's steps that it gets right


def explain_settings(table: OutcomeTable) -> list[SettingReport]:
    """The most accurate first."""
    accuracy = table.fixed_accuracy()
    recalls = np.column_stack(
        [(table.answers[table.truth == c] == c).mean(axis=0) for c in range(len(table.contexts))]
    )
    return [
        SettingReport(
            table.settings[at],
            float(accuracy[at]),
            float(recalls[at].mean()),
            float(table.current_ma[at]),
            dict(zip(table.contexts, recalls[at].tolist(), strict=True)),
        )
        for at in table.by_merit()
    ]


def explain_contexts(
    table: OutcomeTable, people: Sequence[str], counts: Sequence[int]
) -> list[ContextReport]:
    """The least well recognised first. The table's steps are `counts` of each of `people`."""
    person: Ints = np.repeat(np.unique(people, return_inverse=True)[1], counts)
    labelled = table.truth != BLANK
    truth, person = table.truth[labelled], person[labelled]
    answers = table.answers[labelled, table.by_merit()[0]]
    segments = table.starts.cumsum()[labelled]
    begins = (np.diff(truth, prepend=BLANK) != 0) | (np.diff(segments, prepend=0) != 0)
    has_others = len(np.unique(person)) > 1
    reports = []
    for code, context in enumerate(table.contexts):
        own = truth == code
        wrong, times = np.unique(answers[own & (answers != code)], return_counts=True)
        rival = (*table.contexts, UNKNOWN)[wrong[times.argmax()]] if len(wrong) else None
        steps, bouts, doers = int(own.sum()), int(begins[own].sum()), len(np.unique(person[own]))
        recall = float((answers[own] == code).mean())
        advice = None
        if has_others and doers == 1:
            advice = "only one person has it, so it is never tested on another; label more people"
        elif steps < _ENOUGH_STEPS:
            advice = f"only {steps} steps are labelled; label at least {_ENOUGH_STEPS}"
        elif bouts < _ENOUGH_BOUTS:
            advice = f"label it on at least {_ENOUGH_BOUTS} occasions, not {bouts}"
        elif recall < _GOOD_RECALL and rival == UNKNOWN:
            advice = "the sensors often had no data while it was labelled; record it again"
        elif recall < _GOOD_RECALL:
            advice = (
                f"often taken for {rival}; label more of it, "
                "or merge the two if the sensors cannot tell them apart"
            )
        reports.append(ContextReport(context, steps, bouts, doers, recall, rival, advice))
    return sorted(reports, key=lambda report: report.recall)
