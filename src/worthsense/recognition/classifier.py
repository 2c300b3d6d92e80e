"""A small neural network and a forest that vote, as plain arrays.

The network draws smooth borders, and the forest stays sensible far from the training data.
"""

from dataclasses import dataclass

import numpy as np

from worthsense.samples import Floats, Ints

_MAX_DEVIATIONS = 5


def standardised(features: Floats, mean: Floats, scale: Floats) -> Floats:
    """A missing feature takes its mean, and an outlier cannot swamp the rest."""
    scaled = ((features - mean) / scale).astype(np.float32)
    scaled[np.isnan(scaled)] = 0
    return np.minimum(np.maximum(scaled, -_MAX_DEVIATIONS), _MAX_DEVIATIONS)


@dataclass(frozen=True)
class Classifier:
    mean: Floats
    scale: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats
    # The nodes of all trees in one list. A leaf is its own child, so every walk can be as long
    # as the deepest tree.
    roots: Ints
    depth: Ints
    feature: Ints
    threshold: Floats
    children: Ints  # [nodes, 2]: at or below the threshold, then above
    shares: Floats  # [nodes, contexts]

    @classmethod
    def uniform(cls, context_count: int) -> "Classifier":
        """One that has learnt nothing: a network without weights, and a tree that is one leaf."""
        zero, node = np.zeros(1), np.zeros(1, np.int32)
        shares = np.full((1, context_count), 1 / context_count)
        network = (np.zeros((1, 1)), zero, 0 * shares, 0 * shares[0])
        return cls(zero, zero + 1, *network, node, np.array(0), node, zero, node[None], shares)

    def probabilities(self, features: Floats) -> Floats:
        """[steps, features] to [steps, contexts]."""
        scaled = standardised(features, self.mean, self.scale)
        return (self._network(scaled) + self._forest(scaled)) / 2

    def _network(self, scaled: Floats) -> Floats:
        hidden = np.maximum(scaled @ self.hidden_weights + self.hidden_bias, 0)
        logits = hidden @ self.output_weights + self.output_bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares: Floats = odds / odds.sum(axis=1, keepdims=True)
        return shares

    def _forest(self, scaled: Floats) -> Floats:
        rows = np.arange(0, scaled.size, scaled.shape[1])[:, None]
        nodes = self.roots[None, :]
        for _ in range(int(self.depth)):
            above = scaled.take(rows + self.feature.take(nodes)) > self.threshold.take(nodes)
            nodes = self.children.take(nodes + nodes + above)
        shares: Floats = self.shares.take(nodes, axis=0).sum(axis=1) / len(self.roots)
        return shares
