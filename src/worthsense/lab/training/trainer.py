"""From recordings to a recogniser and its cross-validated outcome table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from joblib import delayed

from worthsense.errors import InputError, listing
from worthsense.formats.outcomes import BLANK, MAX_CONTEXTS, OutcomeTable
from worthsense.lab.training.examples import Examples, choose_steps, gather
from worthsense.lab.training.fitting import fit_classifier
from worthsense.lab.training.folds import FOLDS, assign_folds
from worthsense.lab.training.plan import Plan
from worthsense.lab.training.subsets import with_useful_settings
from worthsense.lab.training.workers import Workers
from worthsense.modes import OFF, covers
from worthsense.progress import Progress, quietly
from worthsense.recognition.recogniser import Recogniser, Trained
from worthsense.recording import Recording
from worthsense.samples import Ints
from worthsense.sim.sweep import Answers, Features, fixed_answers

MIN_LABELLED_STEPS = 2 * FOLDS
_ALL_FOLDS = -1


@dataclass(frozen=True)
class Training:
    recogniser: Recogniser
    table: OutcomeTable
    validation: str  # how the folds were cut, in words


def train(
    recordings: Sequence[Recording],
    plan: Plan,
    progress: Progress = quietly,
    cluster: Workers | None = None,
) -> Training:
    """A `cluster` does the fitting. Recordings are read here, so it needs no shared files."""
    cores = Workers(progress)
    fitters = cluster or cores
    contexts, truths = _truths(recordings, plan)
    folds, validation = assign_folds([recording.person for recording in recordings], truths)
    # Priced first, so that a gap in the profile shows before the long part.
    table = _empty_table(recordings, plan, contexts, truths)
    chosen, copies = choose_steps(table.truth)
    chosen_by_recording = np.split(chosen, np.cumsum([len(truth) for truth in truths])[:-1])

    jobs = (
        delayed(gather)(recording, plan, *each, copies)
        for recording, *each in zip(recordings, truths, folds, chosen_by_recording, strict=True)
    )
    examples = Examples.join(
        [p for parts in cores.run(jobs, "features", len(truths)) for p in parts]
    )
    if plan.choose_at_most:
        plan = with_useful_settings(plan, plan.choose_at_most, examples, fitters)
        table = _empty_table(recordings, plan, contexts, truths)

    fits = list(product(plan.settings, [_ALL_FOLDS, *np.unique(np.concatenate(folds)).tolist()]))
    jobs = (_fit_job(examples, plan, name, fold, len(contexts)) for name, fold in fits)
    classifiers = dict(zip(fits, fitters.run(jobs, "fitting", len(fits)), strict=True))

    def recogniser(fold: int) -> Recogniser:
        settings = {
            name: Trained(modes, 0.0, classifier)
            for name, modes in plan.settings.items()
            if (classifier := classifiers[name, fold]) is not None
        }
        return Recogniser(
            plan.task, contexts, plan.recipe, plan.sensors, settings, plan.currents.profile
        )

    jobs = (
        delayed(_held_out_answers)(
            recording, plan, own_folds, {fold: recogniser(fold) for fold in set(own_folds.tolist())}
        )
        for recording, own_folds in zip(recordings, folds, strict=True)
    )
    parts = cores.run(jobs, "cross-validating", len(recordings))
    answers, confidences = map(np.concatenate, zip(*parts, strict=True))
    table = _with_stand_ins(replace(table, answers=answers, confidences=confidences), plan)
    return Training(_ranked(recogniser(_ALL_FOLDS), table), table, validation)


def _truths(recordings: Sequence[Recording], plan: Plan) -> tuple[tuple[str, ...], list[Ints]]:
    labels = []
    for recording in recordings:
        spellings: dict[str | None, str | None] = {}  # one string a label, not one a step
        each_step = recording.step_labels(plan.task, plan.recipe.step_s)
        labels.append([spellings.setdefault(label, label) for label in each_step])
        recording.release()
    by_folded: dict[str, str] = {}
    for label in dict.fromkeys(label for each in labels for label in each if label):
        by_folded.setdefault(label.casefold(), label)
    codes = {folded: code for code, folded in enumerate(sorted(by_folded))}
    truths = [
        np.array([codes[label.casefold()] if label else BLANK for label in each], np.int32)
        for each in labels
    ]
    count = sum(int((truth != BLANK).sum()) for truth in truths)
    if count < MIN_LABELLED_STEPS:
        raise InputError(
            f"only {count} steps of {plan.recipe.step_s:g} s are labelled; "
            f"training needs at least {MIN_LABELLED_STEPS}"
        )
    if not 2 <= len(codes) <= MAX_CONTEXTS:
        raise InputError(
            f"training needs 2 to {MAX_CONTEXTS} contexts, and the labels have {len(codes)}: "
            f"{listing(by_folded.values())}"
        )
    return tuple(by_folded[folded] for folded in codes), truths


def _empty_table(
    recordings: Sequence[Recording], plan: Plan, contexts: tuple[str, ...], truths: list[Ints]
) -> OutcomeTable:
    step_s, settings = plan.recipe.step_s, plan.settings.values()
    warmups = [max(plan.sensors[name].warmup_steps(step_s) for name in each) for each in settings]
    return OutcomeTable(
        contexts,
        tuple(plan.settings),
        truth=np.concatenate(truths),
        answers=np.empty((0, len(settings)), np.int16),
        starts=np.concatenate([np.arange(len(truth)) == 0 for truth in truths]),
        current_ma=np.array([plan.currents.mean_ma(each, step_s) for each in (*settings, {})]),
        warmup_steps=np.array([*warmups, 0]),
        wake_mas=np.array(
            [sum(map(plan.currents.wake_mas, each)) for each in (*settings, {})], float
        ),
        modes={name: [str(each.get(name, OFF)) for each in settings] for name in plan.sensors},
        step_s=step_s,
        simulated=any(recording.simulated for recording in recordings),
    )


def _fit_job(examples: Examples, plan: Plan, name: str, held_out: int, context_count: int) -> Any:
    features = Features.for_setting(plan.settings[name], examples.features)
    if not features.present.any():
        raise InputError(f"setting '{name}': no labelled step has data from all of its sensors")
    rows = examples.folds[features.present] != held_out
    contexts = examples.contexts[features.present][rows]
    return delayed(fit_classifier)(features.values[rows], contexts, context_count)


def _held_out_answers(
    recording: Recording, plan: Plan, folds: Ints, recognisers: Mapping[int, Recogniser]
) -> Answers:
    answers = Answers.blank(len(folds), len(plan.settings))
    for fold, recogniser in recognisers.items():
        columns = [list(plan.settings).index(name) for name in recogniser.settings]
        held_out = folds == fold
        for whole, part in zip(
            answers, fixed_answers(recording, recogniser, held_out), strict=True
        ):
            np.asarray(whole)[np.ix_(held_out, columns)] = np.asarray(part)[held_out]
    return answers


def _with_stand_ins(table: OutcomeTable, plan: Plan) -> OutcomeTable:
    """Where a setting lacks data, the best one that is left answers, as in the engine."""
    answers, settings = table.answers.copy(), list(plan.settings.values())
    for stand_in in table.by_merit():
        for column, setting in enumerate(settings):
            if covers(setting, settings[stand_in]):
                gaps = answers[:, column] == BLANK
                answers[gaps, column] = table.answers[gaps, stand_in]
    return replace(table, answers=answers)


def _ranked(recogniser: Recogniser, table: OutcomeTable) -> Recogniser:
    accuracy = table.fixed_accuracy()
    names = [(table.settings[index], float(accuracy[index])) for index in table.by_merit()]
    settings = {name: replace(recogniser.settings[name], accuracy=share) for name, share in names}
    return replace(recogniser, settings=settings)
