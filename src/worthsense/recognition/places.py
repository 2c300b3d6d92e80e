"""Places that a user has labelled, known by their WiFi networks and their squares on the map."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from worthsense.labels import Span
from worthsense.recognition.features import METRES_PER_DEGREE, network_strengths
from worthsense.samples import Samples, to_ns

ELSEWHERE = "elsewhere"
USUAL_PLACES = ("home", "work", ELSEWHERE)
# How alike two scans must be: to count as one place, and to belong to the spot that was labelled.
SAME_PLACE, _SAME_VISIT = 0.5, 0.3
# A new label overrules an older one this alike, and a scan that is more alike still adds nothing.
_SAME_SPOT, _NOTHING_NEW = 0.7, 0.9
MARKS_A_PLACE, MAX_MARKS = 40, 2000
_MOST_NETWORKS = 16
_REMEMBERED_SIGHTINGS = 720
_SQUARE_M, _REACH_SQUARES = 30, 2
# Indoors, a receiver can take minutes for a fix.
_LEARNING_S = 600
_WORST_ACCURACY_M = 100

# The strength of each network, in dB above the weakest that can be heard.
Networks = Mapping[int, float]
Position = tuple[float, float]


class Sighting(NamedTuple):
    networks: Networks
    position: Position | None


class Mark(NamedTuple):
    """A sighting as it is stored. The labels of its time say which place it is."""

    wall_ns: int
    networks: dict[int, float]
    square: int | None  # a keyed hash, as the networks are


@dataclass(slots=True)
class _Recent:
    wall_ns: int
    sighting: Sighting
    label: str | None = None


def strongest_networks(samples: Samples) -> Networks:
    strengths = network_strengths(samples)
    kept = sorted(strengths, key=strengths.__getitem__)[-_MOST_NETWORKS:]
    return {network: max(1.0, strengths[network]) for network in kept}


def last_position(samples: Samples) -> Position | None:
    for lat, lon, _, accuracy_m in reversed(samples.values.tolist()):
        if not accuracy_m > _WORST_ACCURACY_M:
            return lat, lon
    return None


def likeness(one: Networks, other: Networks) -> float:
    """The cosine between two scans, so that a weak network that comes and goes matters little."""
    shared = sum(strength * other.get(network, 0) for network, strength in one.items())
    return shared and shared / math.hypot(*one.values()) / math.hypot(*other.values())


class Places:
    """`changed` is set whenever `marks` has changed."""

    def __init__(self, key: str = "", marks: Sequence[Mark] = ()) -> None:
        self._key, self.marks, self.changed = key, list(marks), False
        self._spans: Sequence[Span] = ()
        self._place_of: dict[int, str] = {}  # by a mark's time
        self._recent: deque[_Recent] = deque(maxlen=_REMEMBERED_SIGHTINGS)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*USUAL_PLACES, *sorted(self._place_of.values()))))

    @property
    def has_positions(self) -> bool:
        return any(mark.square is not None for mark in self.marks)

    def by_networks(self, networks: Networks) -> tuple[str, float] | None:
        """The place and how alike its scan is, if one is alike enough."""
        alike, place = max(
            ((likeness(networks, mark.networks), place) for mark, place in self._named()),
            default=(0.0, ""),
        )
        return (place, min(1.0, alike)) if alike >= SAME_PLACE else None

    def by_position(self, position: Position) -> str | None:
        around = self._around(position)
        near = ((around[m.square], place) for m, place in self._named() if m.square in around)
        return min(near, default=(0, None))[1]

    def is_learning(self, wall_ns: int) -> bool:
        """Whether a label has just begun, so that every sensor is worth running."""
        span = self._span_at(wall_ns)
        return span is not None and wall_ns - span.start_ns < to_ns(_LEARNING_S)

    def _span_at(self, wall_ns: int) -> Span | None:
        index = bisect_right(self._spans, wall_ns, key=lambda span: span.end_ns)
        return next((s for s in self._spans[index : index + 1] if s.start_ns <= wall_ns), None)

    def see(self, wall_ns: int, sighting: Sighting) -> None:
        """Learns from it if it is labelled, and remembers it for a label that comes later."""
        if sighting.networks or sighting.position:
            self._recent.append(_Recent(wall_ns, sighting))
            self._learn(self._recent[-1])

    def label(self, spans: Sequence[Span]) -> None:
        """Takes all labels as they now stand, so that a correction also corrects the places."""
        self._spans = spans
        found = ((mark, self._span_at(mark.wall_ns)) for mark in self.marks)
        self._place_of = {mark.wall_ns: span.label for mark, span in found if span}
        self._keep([mark for mark, _ in self._named()])
        for recent in self._recent:
            self._learn(recent)

    def _named(self) -> list[tuple[Mark, str]]:
        return [(m, self._place_of[m.wall_ns]) for m in self.marks if m.wall_ns in self._place_of]

    def _learn(self, recent: _Recent) -> None:
        span = self._span_at(recent.wall_ns)
        before, recent.label = recent.label, span.label if span else None
        if span is None or before == span.label or recent.wall_ns in self._place_of:
            return
        networks, position = recent.sighting
        around = self._around(position) if position else {}
        mark = Mark(recent.wall_ns, dict(networks), next(iter(around), None))

        def is_near(other: Mark, alike: float) -> bool:
            if networks and other.networks:
                return likeness(networks, other.networks) >= alike
            return other.square in around

        own = [each for each, place in self._named() if place == span.label]
        first = next((each for each in own if span.start_ns <= each.wall_ns < span.end_ns), None)
        if first is None:
            dropped = [m for m, p in self._named() if p != span.label and is_near(m, _SAME_SPOT)]
        # People leave before their label has run out, and the way to work is not home.
        elif is_near(first, _SAME_VISIT) and _is_new(mark, own):
            dropped = []
        else:
            return
        dropped += [each for each in own if each is not first][
            : max(0, len(own) + 1 - MARKS_A_PLACE)
        ]
        self._place_of[mark.wall_ns] = span.label
        self._keep([*(each for each in self.marks if each not in dropped), mark][-MAX_MARKS:])

    def _keep(self, marks: list[Mark]) -> None:
        self.changed |= marks != self.marks
        self.marks = marks
        self._place_of = {mark.wall_ns: self._place_of[mark.wall_ns] for mark in marks}

    def _around(self, position: Position) -> dict[int | None, int]:
        """The squares within reach with their squared distances, the position's own first."""
        lat, lon = position
        reach = sorted(range(-_REACH_SQUARES, _REACH_SQUARES + 1), key=abs)
        squares: dict[int | None, int] = {}
        for north in reach:
            row = math.floor(lat * METRES_PER_DEGREE / _SQUARE_M) + north
            row_rad = math.radians(row * _SQUARE_M / METRES_PER_DEGREE)
            girth_m = 360 * METRES_PER_DEGREE * math.cos(row_rad)
            columns = max(1, round(girth_m / _SQUARE_M))
            for east in reach:
                column = (math.floor(lon / 360 * columns) + east) % columns
                digest = blake2b(f"{self._key} {row} {column}".encode(), digest_size=6).digest()
                squares[int.from_bytes(digest)] = north**2 + east**2
        return squares


def _is_new(mark: Mark, known: Sequence[Mark]) -> bool:
    if mark.square is not None and all(mark.square != each.square for each in known):
        return True
    alike = max(likeness(mark.networks, each.networks) for each in known)
    return bool(mark.networks) and alike < _NOTHING_NEW
