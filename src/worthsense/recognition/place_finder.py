"""When to look for the place, and with what: a scan now and then, and GPS if that does not tell."""

from collections.abc import Mapping
from dataclasses import replace

from worthsense.currents import DEFAULT_PROFILE, load_profile
from worthsense.errors import InputError
from worthsense.labels import UNKNOWN
from worthsense.modes import OFF, ON, Mode, Sensor, Setting, setting_name
from worthsense.recognition.classifier import Classifier
from worthsense.recognition.features import Recipe
from worthsense.recognition.places import (
    ELSEWHERE,
    SAME_PLACE,
    USUAL_PLACES,
    Networks,
    Places,
    Sighting,
    last_position,
    likeness,
    strongest_networks,
)
from worthsense.recognition.recogniser import Recogniser, Trained
from worthsense.samples import Kind, Samples

STEP_S = 10.0
_USUAL_MODE = replace(ON, every_steps=6)
_SCAN_STEPS, _FIX_STEPS = 3, 6  # how long each may take
# Until GPS is asked again: while the same networks are near, and with neither networks nor a fix.
_SETTLED_STEPS, _BLIND_STEPS = 60, 30


class PlaceRecogniser(Recogniser):
    """Its sensors and settings. What it knows is learnt on the device, and is in `Places`."""

    @classmethod
    def unplaced(cls) -> "PlaceRecogniser":
        return cls("place", USUAL_PLACES, Recipe(STEP_S), {}, {}, load_profile(DEFAULT_PROFILE))

    def with_sensors(self, offered: Mapping[str, Sensor]) -> "PlaceRecogniser":
        """The first setting is the usual look, and the last has every sensor on."""
        modes: dict[str, Mode] = {}
        for kind in (Kind.WIFI, Kind.GPS):
            name = next((name for name in offered if offered[name].kind is kind), None)
            if name and (listed := set(offered[name].modes or [_USUAL_MODE]) - {OFF}):
                modes[name] = max(listed, key=lambda mode: (mode.demand, mode.every_steps))
        if not modes:
            raise InputError("places are recognised from WiFi or GPS, and there is neither")
        everything = {name: mode.steady for name, mode in modes.items()}
        settings = (dict([*modes.items()][:1]), dict([*everything.items()][:1]), everything)
        untrained = Classifier.uniform(len(self.contexts))
        return replace(
            self,
            sensors={name: offered[name] for name in modes},
            settings={setting_name(each): Trained(each, None, untrained) for each in settings},
        )


class PlaceFinder:
    """Each step calls `plan`, then `look`. While `learning`, every sensor stays on."""

    def __init__(self, recogniser: Recogniser, places: Places) -> None:
        self.places, self.learning = places, False
        settings = [each.modes for each in recogniser.settings.values()]
        usual, self._everything = settings[0], settings[-1]
        self._usual = {name: mode.steady for name, mode in usual.items()}
        (self._every_steps,) = (mode.every_steps for mode in usual.values())
        names = {sensor.kind: name for name, sensor in recogniser.sensors.items()}
        self._wifi, self._gps = names.get(Kind.WIFI, ""), names.get(Kind.GPS, "")
        self.restart()

    def restart(self) -> None:
        self.place, self.confidence, self.reason = UNKNOWN, 0.0, ""
        self.sighting: Sighting | None = None  # of the last step
        self.running: Setting = {}
        self._rest_steps = self._tried_steps = self._gps_rest_steps = 0
        self._wants_fix = self._placed_by_gps = False
        self._networks: Networks | None = None
        self._networks_at_fix: Networks = {}

    def plan(self) -> Setting:
        if self.learning:
            self.running, self.reason = self._everything, "learning the labelled place"
        elif self._wants_fix:
            self.running, self.reason = self._everything, "WiFi does not tell the place"
        elif self._rest_steps <= 0:
            self.running, self.reason = self._usual, "the regular look"
        else:
            self.running, self.reason = {}, "between two looks"
        return self.running

    def look(self, samples: Mapping[str, Samples]) -> None:
        """Ends the step. A sensor that has failed is missing from `samples`."""
        self._rest_steps -= 1
        self._gps_rest_steps -= 1
        self.sighting = None
        if not self.running:
            return
        self._tried_steps += 1
        scan, fixes = samples.get(self._wifi), samples.get(self._gps)
        if scan:
            self._networks = strongest_networks(scan)
        networks, position = self._networks or {}, last_position(fixes) if fixes else None
        self.sighting = Sighting(networks if scan else {}, position)
        if found := self.places.by_networks(networks):
            self._gps_rest_steps = 0
            self._settle(*found, by_gps=False)
        elif self._wifi and self._networks is None and self._tried_steps < _SCAN_STEPS:
            return
        elif position:
            self._gps_rest_steps = _SETTLED_STEPS if networks else 0
            self._networks_at_fix = networks
            self._settle(self.places.by_position(position) or ELSEWHERE, 1.0, by_gps=True)
        elif self._gps in self.running:
            if self._tried_steps >= _FIX_STEPS:
                self._give_up(networks, gps_works=fixes is not None)
        elif self._is_worth_a_fix(networks):
            self._wants_fix, self._tried_steps = True, 0
        elif self._placed_by_gps:
            self._settle(self.place, self.confidence, by_gps=True)
        else:
            self._settle_unplaced(has_data=self._networks is not None)

    def _is_worth_a_fix(self, networks: Networks) -> bool:
        moved = bool(networks) and likeness(networks, self._networks_at_fix) < SAME_PLACE
        is_useful = self.places.has_positions or self._networks is None
        return bool(self._gps) and is_useful and (moved or self._gps_rest_steps <= 0)

    def _give_up(self, networks: Networks, gps_works: bool) -> None:
        self._gps_rest_steps = _SETTLED_STEPS if networks else _BLIND_STEPS
        self._networks_at_fix = networks
        if gps_works and self._placed_by_gps:
            # Whoever loses the sky has gone indoors where they were last seen.
            self._settle(self.place, self.confidence, by_gps=True)
        else:
            self._settle_unplaced(has_data=gps_works or self._networks is not None)
        if not self._wifi:
            self._rest_steps = max(self._rest_steps, _BLIND_STEPS)

    def _settle_unplaced(self, has_data: bool) -> None:
        self._settle(ELSEWHERE if has_data else UNKNOWN, float(has_data), by_gps=False)

    def _settle(self, place: str, confidence: float, by_gps: bool) -> None:
        self.place, self.confidence, self._placed_by_gps = place, confidence, by_gps
        self._rest_steps, self._tried_steps = self._every_steps - 1, 0
        self._wants_fix, self._networks = False, None
