"""What the service offers. A new feature is one module here, and one entry in this list."""

from worthsense.daemon.features.budget import Budget
from worthsense.daemon.features.contexts import Contexts
from worthsense.daemon.features.energy import Energy
from worthsense.daemon.features.health import Health
from worthsense.daemon.features.journal import Journal
from worthsense.daemon.features.labelling import Labelling
from worthsense.daemon.features.places import PlaceLearning
from worthsense.daemon.features.readings import Battery, HeartRate, Location
from worthsense.daemon.features.reminders import Reminders
from worthsense.daemon.features.steering import Steering

FEATURES = (
    Steering,
    Contexts,
    Labelling,
    PlaceLearning,
    Energy,
    HeartRate,
    Battery,
    Location,
    Health,
    Reminders,
    Journal,
    Budget,  # after the journal, as a policy that it chooses runs only a step later
)
