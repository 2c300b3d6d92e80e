"""The records in an IIO buffer. It does no I/O."""

import re
from collections.abc import Sequence

import numpy as np

from worthsense.samples import Floats

# As in "le:s12/16>>4": byte order, sign, bits that count, bits stored, shift.
_TYPE = re.compile(r"([bl])e:([su])([1-9]\d?)/(8|16|32)(?:>>(\d\d?))?")


class Records:
    def __init__(self, channels: Sequence[tuple[float, str]]) -> None:
        """Takes each axis's index and type. Raises `ValueError` for a type that it cannot read."""
        self._cuts, formats = [], []
        for _, spelled in channels:
            if not (found := _TYPE.fullmatch(spelled)):
                raise ValueError(f"unknown sample type '{spelled}'")
            order, sign, bits, stored, shift = found.groups("0")
            formats.append(f"{'<' if order == 'l' else '>'}u{int(stored) // 8}")
            self._cuts.append((int(shift), min(int(bits), int(stored)), sign == "s"))
        # The kernel stores channels in the order of their index, each aligned to its own size.
        axes = sorted(range(len(channels)), key=lambda axis: channels[axis][0])
        self._layout = np.dtype([(str(axis), formats[axis]) for axis in axes], align=True)
        self.size_bytes = self._layout.itemsize

    def counts(self, data: bytes) -> Floats:
        records = np.frombuffer(data, self._layout, len(data) // self.size_bytes)
        columns = []
        for axis, (shift, bits, signed) in enumerate(self._cuts):
            column = records[str(axis)].astype(np.int64) >> shift & (1 << bits) - 1
            columns.append(column - (column >> bits - 1 << bits) if signed else column)
        return np.column_stack(columns).astype(np.float64)
