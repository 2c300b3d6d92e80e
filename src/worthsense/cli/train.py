from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from worthsense.cli.output import FIGURES, People, figures, print_table, progress_bar, provenance
from worthsense.errors import InputError


def train(
    traces: Path,
    /,
    *,
    out: Path,
    config: Path | None = None,
    task: str | None = None,
    people: People = None,
    step_s: Annotated[
        float | None, Parameter(validator=validators.Number(gte=0.1, lte=3600))
    ] = None,
    portable: bool = False,
    max_settings: int = 64,
    cluster: str | None = None,
) -> None:
    """Fit a recogniser for each setting, and write its outcome table.

    Example: `worthsense train traces --out model`

    Args:
        traces: A trace, or a folder of them.
        out: The folder for the recogniser and its outcome table.
        config: Take sensors, settings, currents and the step from this config.
        task: Whose labels to learn, where there are several tasks.
        step_s: The length of a step in seconds. By default it suits the sensors.
        portable: Ignore the device's orientation, coordinates and which networks are near.
        max_settings: Where the sensors' modes have more mixes, a useful subset is chosen.
        cluster: Fit on the Dask cluster whose scheduler has this address, as in `tcp://host:8786`.
    """
    from worthsense.config import ConfigFile
    from worthsense.formats.atomic import staged
    from worthsense.formats.outcomes import is_outcome_table, write_outcomes
    from worthsense.formats.trace import open_traces
    from worthsense.lab.training import plan, trainer, workers
    from worthsense.recognition.recogniser import RECOGNISER_FILE, save_recogniser

    if is_outcome_table(out) and not (out / RECOGNISER_FILE).exists():
        raise InputError(f"{out}: holds an outcome table that 'train' did not write; pick another")
    recordings = open_traces(traces, people)
    file = ConfigFile.load(config) if config else None
    planned = plan.make_plan(
        recordings, file, task=task, step_s=step_s, portable=portable, max_settings=max_settings
    )
    joined = workers.on_cluster(cluster, progress_bar) if cluster else nullcontext()
    with joined as fitters, staged(out) as scratch:
        training = trainer.train(recordings, planned, progress_bar, fitters)
        save_recogniser(training.recogniser, scratch)
        write_outcomes(training.table, scratch)

    table, accuracy = training.table, training.table.fixed_accuracy()
    print(f"Contexts: {', '.join(table.contexts)}")
    print(f"Steps of {table.step_s:g} s, cross-validated {training.validation}.")
    if planned.choose_at_most:
        print(f"The sensors have too many mixes, so {len(table.settings)} useful ones were chosen.")
    print(f"{provenance(table.simulated)}\n")
    print_table(
        ("setting", *FIGURES),
        (
            (
                table.settings[index],
                *figures(accuracy[index], table.current_ma[index], table.sleep_ma),
            )
            for index in table.by_merit()
        ),
    )
    print(f"\nSaved in {out}")
