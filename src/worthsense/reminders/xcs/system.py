"""XCS for single-step problems: a state comes in, and the right action earns the reward."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from worthsense.reminders.encoding import Condition
from worthsense.reminders.xcs.parameters import REWARD, Parameters
from worthsense.reminders.xcs.population import (
    Classifier,
    Estimates,
    Population,
    as_integer,
    set_bits,
    spin,
)
from worthsense.reminders.xcs.rehearsal import Rehearsal
from worthsense.samples import Bools, Floats, Ints

_FIRST_PREDICTION, _FIRST_ERROR, _FIRST_FITNESS = 10.0, 0.0, 0.01
_CHILD_FITNESS_SHARE = 0.1
_CHECK_INTERVAL = 1000


class Xcs:
    def __init__(self, width: int, actions: int, parameters: Parameters, seed: int = 0) -> None:
        self.width, self.actions, self.parameters = width, actions, parameters
        self.rng = np.random.default_rng(seed)
        self.trials = 0
        spare = actions + 2
        self.population = Population(width, parameters.population_cap + spare)
        self._rehearsal: Rehearsal | None = None
        self._bit_weights: float | Floats = 1.0

    def scores(self, bits: Bools) -> Floats:
        """For each row, the share of the reward that each action is expected to earn."""
        payoffs = [self._payoffs(self.population.matching(as_integer(row))) for row in bits]
        # An action without rules is a better bet than one that is known to earn nothing.
        return np.nan_to_num(np.array(payoffs) / REWARD, nan=1 / self.actions)

    def predict(self, bits: Bools) -> Ints:
        actions: Ints = self.scores(bits).argmax(axis=1)
        return actions

    def conditions(self) -> Iterator[tuple[Condition, int]]:
        """The rules that expect their action to be right, as tested bits and the action."""
        for slot, (mask, value, action) in enumerate(self.population.classifiers):
            if self.population.prediction[slot] > REWARD / 2:
                yield tuple((bit, bool(value >> bit & 1)) for bit in set_bits(mask)), action

    def trial(self, state: int, right_action: int, *, condensing: bool = False) -> int:
        """Chooses an action, learns from its reward, and returns it."""
        population = self.population
        matched = self._match_set(state)
        if self.rng.random() < self.parameters.explore:
            action = int(self.rng.random() * self.actions)
        else:
            action = int(self._payoffs(matched).argmax())
        niche = matched[population.action[matched] == action]
        self.trials += 1
        self._update(niche, REWARD * (action == right_action))
        subsumption = self.parameters.action_set_subsumption
        if subsumption == "always" or (condensing and subsumption == "condensing"):
            niche = self._subsume_within(niche)
        if self._ga_is_due(niche):
            population.last_ga[niche] = self.trials
            parents = self._select(niche)
            if condensing:
                for parent in parents:
                    population.copy(parent, self.parameters.condensation_copies)
            else:
                self._breed(parents, state)
            population.trim(self.parameters, self.rng)
        return action

    def fit(self, bits: Bools, labels: Ints) -> None:
        """Trials on random rows. As in the paper, they stop once every row comes out right."""
        with self._rehearsing(bits, labels):
            for done in range(0, self.parameters.trials, _CHECK_INTERVAL):
                trials = min(_CHECK_INTERVAL, self.parameters.trials - done)
                self._run(bits, labels, trials, condensing=False)
                parts = (slice(row, row + 64) for row in range(0, len(bits), 64))
                if all((self.predict(bits[part]) == labels[part]).all() for part in parts):
                    return

    def condense(self, bits: Bools, labels: Ints) -> None:
        """More trials without crossover or mutation, in which the fittest crowd out the rest."""
        with self._rehearsing(bits, labels):
            self._run(bits, labels, self.parameters.condensation_trials, condensing=True)

    @contextmanager
    def _rehearsing(self, bits: Bools, labels: Ints) -> Iterator[None]:
        if self.parameters.rehearse:
            self._rehearsal = Rehearsal(bits, labels, self.actions)
        try:
            yield
        finally:
            self._rehearsal, self._bit_weights = None, 1.0

    def _run(self, bits: Bools, labels: Ints, trials: int, *, condensing: bool) -> None:
        for row in self.rng.integers(len(bits), size=trials).tolist():
            if self._rehearsal is not None:
                self._bit_weights = self._rehearsal.worth_testing(row)
            self.trial(as_integer(bits[row]), int(labels[row]), condensing=condensing)

    def _payoffs(self, matched: Ints) -> Floats:
        """The prediction array, with NaN where no rule speaks for an action."""
        population = self.population
        actions, fitness = population.action[matched], population.fitness[matched]
        weight = np.bincount(actions, fitness, self.actions)
        earned = np.bincount(actions, fitness * population.prediction[matched], self.actions)
        return earned / np.where(weight > 0, weight, np.nan)

    def _match_set(self, state: int) -> Ints:
        """The matching rules, after covering each action that has none."""
        population = self.population
        while True:
            matched = population.matching(state)
            rules_for = np.bincount(population.action[matched], minlength=self.actions).tolist()
            if all(rules_for):
                return matched
            for action, rules in enumerate(rules_for):
                if not rules:
                    mask = self._random_bits((1 - self.parameters.dont_care) * self._bit_weights)
                    self._add(
                        Classifier(mask, state & mask, action),
                        _FIRST_PREDICTION,
                        _FIRST_ERROR,
                        _FIRST_FITNESS,
                        set_size=1,
                    )
            population.trim(self.parameters, self.rng)

    def _random_bits(self, chance: float | Floats) -> int:
        return as_integer(self.rng.random(self.width) < chance)

    def _add(
        self, new: Classifier, prediction: float, error: float, fitness: float, set_size: float
    ) -> None:
        if self._rehearsal is not None:
            prediction, error = self._rehearsal.estimate(new)
        self.population.add(new, Estimates(prediction, error, fitness, 1, 0, set_size, self.trials))

    def _update(self, niche: Ints, reward: float) -> None:
        parameters = self.parameters
        estimates = self.population.estimates.take(niche, axis=1)
        prediction, error, fitness, numerosity, experience, set_size, _ = estimates
        experience += 1
        # A young rule takes the plain mean of what it has seen.
        rate = np.maximum(1 / experience, parameters.learning_rate)
        if self._rehearsal is None:
            prediction += rate * (reward - prediction)
            error += rate * (np.abs(reward - prediction) - error)
        set_size += rate * (numerosity.sum() - set_size)
        excess = np.maximum(error / parameters.accurate_error, 1.0)
        accuracy = parameters.accuracy_fall * excess**-parameters.accuracy_power
        accuracy[error < parameters.accurate_error] = 1.0
        accuracy *= numerosity
        fitness += parameters.learning_rate * (accuracy / accuracy.sum() - fitness)
        self.population.estimates[:, niche] = estimates

    def _can_subsume(self, slot: int) -> bool:
        return bool(
            self.population.error[slot] < self.parameters.accurate_error
            and self.population.experience[slot] > self.parameters.subsumption_experience
        )

    def _subsume_within(self, niche: Ints) -> Ints:
        """The most general proven rule absorbs those that it covers. Returns what is left."""
        population = self.population
        members = [population.classifiers[slot] for slot in niche.tolist()]
        proven = [each for each in members if self._can_subsume(population.slots[each])]
        if not proven:
            return niche
        general = min(proven, key=lambda each: each.mask.bit_count())
        for member in filter(general.is_more_general, members):
            slot = population.slots[member]
            population.copy(population.slots[general], int(population.numerosity[slot]))
            population.remove(slot)
        return np.array([population.slots[each] for each in members if each in population.slots])

    def _ga_is_due(self, niche: Ints) -> bool:
        if not self.parameters.ga_interval:
            return True
        numerosity = self.population.numerosity[niche]
        last_ga = numerosity @ self.population.last_ga[niche] / numerosity.sum()
        return bool(self.trials - last_ga > self.parameters.ga_interval)

    def _select(self, niche: Ints) -> list[int]:
        fitness = self.population.fitness[niche]
        if self.parameters.selection == "roulette":
            return [int(niche[each]) for each in spin(fitness, self.rng.random(2))]
        # Each copy enters a tournament by chance, and the fittest entrant wins.
        numerosity = self.population.numerosity[niche]
        draws = self.rng.random((2, len(niche)))
        enters = draws >= (1 - self.parameters.tournament_share) ** numerosity
        winners: list[int] = niche[(enters * (fitness / numerosity)).argmax(axis=1)].tolist()
        return winners

    def _breed(self, parents: list[int], state: int) -> None:
        population, parameters, rng = self.population, self.parameters, self.rng
        pair = [population.classifiers[slot] for slot in parents]
        masks = [each.mask for each in pair]
        inherited = [population.estimates[:, slot].tolist() for slot in parents]
        if rng.random() < parameters.crossover:
            # Both parents match the state, so crossing their masks crosses their conditions.
            start, end = (int(rng.random() * (self.width + 1)) for _ in range(2))
            swapped = (masks[0] ^ masks[1]) & abs((1 << start) - (1 << end))
            masks = [mask ^ swapped for mask in masks]
            inherited = [[(a + b) / 2 for a, b in zip(*inherited, strict=True)]] * 2
        for mask, estimates in zip(masks, inherited, strict=True):
            child = self._mutated(mask, pair[0].action, state)
            for slot, parent in zip(parents, pair, strict=True):
                if (
                    parent.action == child.action
                    and parent.is_more_general(child)
                    and self._can_subsume(slot)
                ):
                    child = parent
                    break
            if child in population.slots:
                population.copy(population.slots[child])
            else:
                prediction, error, fitness, _, _, set_size, _ = estimates
                self._add(child, prediction, error, _CHILD_FITNESS_SHARE * fitness, set_size)

    def _mutated(self, mask: int, action: int, state: int) -> Classifier:
        """Niche mutation: the child still matches the state."""
        added = self._random_bits(self.parameters.specialise * self._bit_weights) & ~mask
        mask = mask & ~self._random_bits(self.parameters.generalise) | added
        if self.rng.random() < self.parameters.mutate_action:
            action = (action + 1 + int(self.rng.random() * (self.actions - 1))) % self.actions
        return Classifier(mask, state & mask, action)
