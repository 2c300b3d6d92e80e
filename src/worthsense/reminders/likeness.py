"""Kernel ridge regression: many weak hints add up, and like situations get like answers."""

import numpy as np

from worthsense.samples import Bools, Floats, Ints

_MOST_LANDMARKS = 600
# Likeness falls by a factor of e to this power between two typical rows.
_SHARPNESS = 1.0
_RIDGES = 10.0 ** np.arange(-3, 2.1, 0.5)
_GAINS = 2.0 ** np.arange(0, 5.1, 0.5)


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


class Likeness:
    """The ridge, and how scores become probabilities, are both set by leaving out each row."""

    def __init__(self, bits: Bools, labels: Ints, classes: int) -> None:
        rows = len(bits)
        self._mean = bits.mean(axis=0)
        self._typical_distance = 2 * self._mean @ (1 - self._mean) or 1.0
        spread = np.linspace(0, rows - 1, min(rows, _MOST_LANDMARKS)).astype(int)
        self._landmarks = bits[spread].astype(np.float32)
        # Nystrom's features: exact while every row is a landmark.
        strengths, axes = np.linalg.eigh(self._likeness(bits[spread]))
        kept = strengths > 1e-8
        self._whitening = axes[:, kept] / np.sqrt(strengths[kept])
        features = self._features(bits)
        targets = np.eye(classes)[labels]
        self._base = targets.mean(axis=0)
        strengths, axes = np.linalg.eigh(features.T @ features)
        features = features @ axes
        fit = features.T @ (targets - self._base)

        shrinkage = 1 / (strengths[:, None] + _RIDGES)
        leverages = np.minimum(features**2 @ shrinkage, 1 - 1e-9)
        misses = [
            (targets - self._base - features @ (shrink[:, None] * fit)) / (1 - leverage[:, None])
            for shrink, leverage in zip(shrinkage.T, leverages.T, strict=True)
        ]
        best = int(np.argmin([np.square(each).sum() for each in misses]))
        self._weights = axes @ (shrinkage[:, best, None] * fit)
        scores = targets - misses[best]
        chances = np.array([_softmax(gain * scores)[np.arange(rows), labels] for gain in _GAINS])
        best = int(np.log(chances + 1e-12).sum(axis=1).argmax())
        self._gain, self._held_out = _GAINS[best], chances[best]

    def probabilities(self, bits: Bools) -> Floats:
        return _softmax(self._gain * (self._base + self._features(bits) @ self._weights))

    def held_out(self) -> Floats:
        """The probability of each training row's label, had that row been left out."""
        held_out: Floats = self._held_out
        return held_out

    def _likeness(self, bits: Bools) -> Floats:
        shared = bits.astype(np.float32) @ self._landmarks.T
        distance = bits.sum(axis=1)[:, None] + self._landmarks.sum(axis=1) - 2 * shared
        likeness: Floats = np.exp(distance * (-_SHARPNESS / self._typical_distance))
        return likeness

    def _features(self, bits: Bools) -> Floats:
        # The bits themselves speak for a rare category that no landmark has.
        plain = (bits - self._mean) / np.sqrt(self._typical_distance)
        return np.hstack([self._likeness(bits) @ self._whitening, plain])
