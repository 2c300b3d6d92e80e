"""A fixed setting: the table that gives every context the same one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from worthsense.policies.base import Policy
from worthsense.policies.stored import PolicyFile
from worthsense.policies.table import TablePolicy
from worthsense.samples import Ints


class StaticFile(PolicyFile):
    family: Literal["static"] = "static"
    setting: str

    @property
    def settings(self) -> set[str]:
        return {self.setting}

    def coded(self, contexts: Sequence[str], settings: Sequence[str]) -> Ints:
        """The two arrays that `TablePolicy` takes, for a batch of one."""
        return np.tile([settings.index(self.setting), 0], (len(contexts) + 1, 2, 1, 1)).T

    def _build(self, contexts: Sequence[str], settings: Sequence[str]) -> Policy:
        return TablePolicy(*self.coded(contexts, settings))
