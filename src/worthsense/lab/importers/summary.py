"""What a set of traces holds, in words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from worthsense.errors import listing
from worthsense.formats.trace import Trace
from worthsense.recording import FeatureGroup
from worthsense.samples import NS_PER_S, Kind

_UNITS = {
    Kind.ACCELEROMETER: "m/s2 with gravity",
    Kind.GPS: "degrees and m/s",
    Kind.WIFI: "dBm",
    Kind.HEART_RATE: "beats a minute",
    Kind.METER: "mA",
    Kind.BATTERY: "shares of a full charge",
}
_GAP_PERIODS, _SHORTEST_GAP_NS = 5, NS_PER_S // 2


def summary(traces: Sequence[Trace]) -> str:
    people = {trace.person for trace in traces}
    total_ns = sum(trace.duration_ns for trace in traces)
    simulated = ", simulated" if any(trace.simulated for trace in traces) else ""
    lines = [f"Traces: {len(traces)}; people: {len(people)}; {length(total_ns)}{simulated}"]
    for name in dict.fromkeys(name for trace in traces for name in trace.rates_hz):
        lines.append(_sensor(name, [trace for trace in traces if name in trace.rates_hz]))
    labelled_ns: dict[str, Counter[str]] = {}
    for trace in traces:
        for task in trace.tasks:
            for span in trace.spans(task, 0, trace.duration_ns):
                labelled_ns.setdefault(task, Counter())[span.label] += span.end_ns - span.start_ns
        trace.release()
    for task, labels in labelled_ns.items():
        lengths = (f"{label} {length(ns)}" for label, ns in labels.most_common())
        lines.append(f"  {task} labels: {listing(lengths)}")
    return "\n".join(lines if labelled_ns else [*lines, "  no labels"])


def length(ns: float) -> str:
    seconds = ns / NS_PER_S
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def gaps_ns(trace: Trace, sensor: str) -> list[int]:
    """The intervals between two samples that are far longer than the sensor's period."""
    rate_hz = trace.rates_hz[sensor]
    longest_ns = max(_SHORTEST_GAP_NS, _GAP_PERIODS * NS_PER_S / rate_hz if rate_hz else 0)
    gaps: list[int] = []
    before_ns = None
    for chunk in trace.chunks(sensor):
        intervals_ns = np.diff(
            chunk.t_ns, prepend=chunk.t_ns[0] if before_ns is None else before_ns
        )
        gaps += intervals_ns[intervals_ns > longest_ns].tolist()
        before_ns = chunk.t_ns[-1]
    trace.release()
    return gaps


def _sensor(name: str, traces: Sequence[Trace]) -> str:
    sensor = traces[0].sensors[name]
    if isinstance(sensor, FeatureGroup):
        found = f"{len(sensor.columns)} features every {sensor.step_s:g} s"
    else:
        rates = dict.fromkeys(f"{trace.rates_hz[name]:.3g}" for trace in traces)
        found = f"{listing(rates)} Hz, in {_UNITS.get(sensor.kind, 'seconds')}"
    gaps = [gap for trace in traces for gap in gaps_ns(trace, name)]
    if not gaps:
        return f"  {name}: {found}; no gaps"
    lengths = f"in all {length(sum(gaps))}, at most {length(max(gaps))}"
    return f"  {name}: {found}; gaps: {len(gaps)}, {lengths}"
