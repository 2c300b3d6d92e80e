"""Each task's context in `status` and in Home Assistant, and the count of its audits."""

from collections.abc import Iterator

from worthsense.daemon.discovery import Entity, measurement, sensor
from worthsense.daemon.feature import Feature, Sections
from worthsense.daemon.record import StepRecord
from worthsense.labels import UNKNOWN


class Contexts(Feature):
    def on_step(self, step: StepRecord) -> None:
        if step.agreed is not None:
            counts = {f"audits/{step.task}": 1, f"agreed/{step.task}": int(step.agreed)}
            self.service.logbook.count(**counts)

    def status(self) -> Sections:
        today = self.service.logbook.totals.get(self.service.logbook.today(), {})
        return {
            "tasks": {
                task: self.service.transitions.state(task)
                | {f"{name}_today": today.get(f"{name}/{task}", 0) for name in ("audits", "agreed")}
                for task in self.service.config.tasks
            }
        }

    def entities(self) -> Iterator[Entity]:
        for task, engine in self.service.daemon.engines.items():
            state, title = f"{task}/state", task.capitalize()
            contexts = [each for each in engine.recogniser.contexts if each != UNKNOWN]
            known = f"'None' if value_json.context == '{UNKNOWN}' else value_json.context"
            yield sensor(
                f"{task}_context", title, state, known, device_class="enum", options=contexts
            )
            yield Entity(
                "event",
                f"{task}_transition",
                f"{title} transition",
                {"state_topic": f"{task}/event", "event_types": [*contexts, UNKNOWN]},
            )
            percent = "(100 * value_json.confidence) | round"
            yield measurement(f"{task}_confidence", f"{title} confidence", state, percent, "%")
            yield sensor(
                f"{task}_setting",
                f"{title} setting",
                state,
                "value_json.setting",
                json_attributes_topic=state,
                json_attributes_template="{{ {'reason': value_json.reason} | tojson }}",
                entity_category="diagnostic",
            )
