"""What a set of traces holds, in words."""

from collections import Counter
from collections.abc import Sequence

from worthsense.errors import listing
from worthsense.recording import Recording
from worthsense.samples import NS_PER_S


def summary(recordings: Sequence[Recording]) -> str:
    people = {recording.person for recording in recordings}
    total_ns = sum(recording.duration_ns for recording in recordings)
    simulated = ", simulated" if any(recording.simulated for recording in recordings) else ""
    lines = [f"Traces: {len(recordings)}; people: {len(people)}; {_length(total_ns)}{simulated}"]
    rates: dict[str, dict[str, None]] = {}
    labelled_ns: dict[str, Counter[str]] = {}
    for recording in recordings:
        for name, rate_hz in recording.rates_hz.items():
            rates.setdefault(name, {})[f"{rate_hz:.3g}"] = None
        for task in recording.tasks:
            for span in recording.spans(task, 0, recording.duration_ns):
                labelled_ns.setdefault(task, Counter())[span.label] += span.end_ns - span.start_ns
        recording.release()
    lines += [f"  {name}: {listing(each)} Hz" for name, each in rates.items()]
    for task, labels in labelled_ns.items():
        lengths = (f"{label} {_length(ns)}" for label, ns in labels.most_common())
        lines.append(f"  {task} labels: {listing(lengths)}")
    return "\n".join(lines if labelled_ns else [*lines, "  no labels"])


def _length(ns: int) -> str:
    seconds = ns / NS_PER_S
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
