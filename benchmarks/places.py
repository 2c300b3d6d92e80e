"""Simulated people label home and work once, on the first day, and are scored on the next two.

python benchmarks/places.py
"""

from collections import Counter

from worthsense.currents import DEFAULT_PROFILE, Currents, load_profile
from worthsense.labels import Score, Span, step_label
from worthsense.modes import OFF
from worthsense.recognition.places import ELSEWHERE, Places
from worthsense.samples import DAY_S, to_ns
from worthsense.sim.person import PLACE_TASK, Person
from worthsense.sim.playback import Playback
from worthsense.tasks import PLACES, PlaceEngine, find_recogniser, make_engine

PEOPLE, DAYS, LABEL_S = 5, 3, 600


def live(person: Person, names: tuple[str, ...], score: Score, hits: Counter[object]) -> None:
    sensors = {name: person.sensors[name] for name in names}
    engine, places = make_engine(find_recogniser(PLACES), None, sensors), Places("key")
    assert isinstance(engine, PlaceEngine)
    currents = Currents(load_profile(DEFAULT_PROFILE), sensors)
    playbacks = {name: Playback(person, name, each.warmup_s) for name, each in sensors.items()}
    spans: list[Span] = []
    step_ns = to_ns(engine.step_s)
    for start_ns in range(0, person.duration_ns, step_ns):
        end_ns = start_ns + step_ns
        truth = step_label(person.spans(PLACE_TASK, start_ns, end_ns), start_ns, end_ns)
        if truth and truth not in (ELSEWHERE, *(span.label for span in spans)):
            spans.append(Span(end_ns, end_ns + to_ns(LABEL_S), truth))
            places.label(spans)
        engine.know(places, places.is_learning(start_ns))
        running = engine.plan()
        for name, playback in playbacks.items():
            playback.apply(running.get(name, OFF), start_ns)
        read = {name: playbacks[name].read(end_ns) for name in running}
        context = engine.decide({n: each for n, each in read.items() if each is not None}).context
        if engine.finder.sighting:
            places.see(end_ns, engine.finder.sighting)
        if start_ns >= to_ns(DAY_S):
            score.add(context, truth, currents.running_ma(running) - currents.sleep_ma)
            hits.update([truth, (truth, context)])


def main() -> None:
    for names in (("wifi",), ("wifi", "gps"), ("gps",)):
        score, hits = Score(), Counter[object]()
        for seed in range(PEOPLE):
            live(Person(seed, DAYS * DAY_S), names, score, hits)
        recalls = (f"{p} {hits[p, p] / hits[p]:.1%}" for p in ("home", "work", ELSEWHERE))
        print("+".join(names), f"{score.accuracy:.1%}", *recalls, f"{score.current_ma:.1f} mA")


if __name__ == "__main__":
    main()
