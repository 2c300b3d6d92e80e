from pathlib import Path
from typing import Literal

from worthsense.cli.output import FIGURES, figures, print_table, progress_bar, provenance

_SHOWN_POINTS_GIVEN_UP = (0, 0.5, 1, 2, 3, 5, 10, 20, 100)


def optimize(
    outcomes: Path, /, *, out: Path, method: Literal["auto", "static", "table"] = "auto"
) -> None:
    """Find the policies with the best trade-offs between accuracy and current.

    Example: `worthsense optimize model --method table --out front`

    Args:
        outcomes: A folder with an outcome table.
        out: The folder for `front.csv` and the policies.
        method: The family of policies to search.
    """
    from worthsense.formats.atomic import staged
    from worthsense.formats.outcomes import read_outcomes
    from worthsense.lab.optimiser import front

    table = read_outcomes(outcomes)
    with staged(out) as scratch:
        points = front.optimize(table, method, progress_bar)
        front.write_front(points, scratch)
    shown = (front.cheapest_within(points, given_up) for given_up in _SHOWN_POINTS_GIVEN_UP)
    print(f"Forecasts by replay on the table. {provenance(table.simulated)}\n")
    print_table(
        ("policy", *FIGURES),
        dict.fromkeys(
            (point.file_name, *figures(point.accuracy, point.current_ma, table.sleep_ma))
            for point in shown
        ),
    )
    print(f"\nAll {len(points)} are listed in {out / front.FRONT_FILE}")
