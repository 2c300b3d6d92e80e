"""A fixed setting: the table that gives every context the same one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from worthsense.policies.base import Policy, PolicyFile
from worthsense.policies.table import TablePolicy
from worthsense.samples import Ints


def static_policies(settings: Ints, context_count: int) -> Policy:
    table = np.repeat(settings[:, None], context_count + 1, axis=1)
    return TablePolicy(table, np.zeros_like(table))


class StaticFile(PolicyFile):
    family: Literal["static"] = "static"
    setting: str

    @property
    def settings(self) -> set[str]:
        return {self.setting}

    def _build(self, contexts: Sequence[str], settings: Sequence[str]) -> Policy:
        return static_policies(np.array([settings.index(self.setting)]), len(contexts))
