"""Gives every candidate its longest sleep and its audits, so that the forecasts pay for them."""

from dataclasses import replace

import numpy as np

from worthsense.formats.outcomes import OutcomeTable
from worthsense.lab.optimiser.family import Candidates, Family, Search
from worthsense.lab.optimiser.objectives import accuracy, on_shares
from worthsense.lab.optimiser.scoring import replay
from worthsense.policies.base import Policy
from worthsense.policies.safety import Audited
from worthsense.policies.stored import Safety
from worthsense.samples import Floats

AUDIT_EVERY_STEPS = 1000
_AGREEMENT_STEPS = 12_000


def guarded(family: Family) -> Family:
    def guarded_family(table: OutcomeTable, search: Search) -> Candidates:
        candidates, audit = family(table, search), audit_setting(table)
        safety = Safety(
            longest_sleep_steps=search.longest_sleep_steps,
            audit_setting=table.settings[audit],
            audit_every_steps=AUDIT_EVERY_STEPS,
        )
        return candidates._replace(
            policy=Audited(candidates.policy, audit, safety.audit_every_steps),
            file=lambda member: candidates.file(member).model_copy(update={"safety": safety}),
        )

    return guarded_family


def audit_setting(table: OutcomeTable) -> int:
    """The setting with the most sensors on; of those, the dearest."""
    sensors_on = on_shares(table)[:-1].sum(axis=1)
    return int(np.lexsort((table.fixed_accuracy(), table.current_ma[:-1], sensors_on))[-1])


def agreements(policy: Policy, table: OutcomeTable) -> Floats:
    """The share of audits that each policy can expect to agree with."""
    audits = replace(table, truth=table.answers[:, audit_setting(table)])
    return accuracy(replay(policy, audits, _AGREEMENT_STEPS).performance())
