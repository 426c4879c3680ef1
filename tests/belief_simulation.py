"""A simulator of policies over beliefs, which shares no code with the planner."""

from collections import defaultdict

import numpy as np
from scipy import sparse


class BeliefModel:
    """A model's expected rewards, and a matrix P(observation, target | source) for each step."""

    def __init__(self, model, hide_rewards):
        size = len(model.states)
        self.rewards, entries = defaultdict(lambda: np.zeros(size)), defaultdict(list)
        for t in model.transitions:
            self.rewards[t.action][t.source] += t.probability * t.reward
            if t.target is not None:
                key = t.action, t.observation, hide_rewards or t.reward
                entries[key].append((t.probability, t.source, t.target))
        self.matrices = {action: [] for action in self.rewards}
        for (action, *_), group in entries.items():
            probabilities, *cells = zip(*group, strict=True)
            self.matrices[action].append(sparse.csr_array((probabilities, cells), (size, size)))
        starts = defaultdict(lambda: np.zeros(size))
        for start in model.start:
            starts[start.observation][start.state] += start.probability
        self.starts = np.array(list(starts.values()))

    def simulate(self, vectors, actions, discount, episodes, seed=0):
        """Return the greedy policy's mean discounted return, and the standard error of that.

        Each step earns its expected reward under the belief, which lowers the variance.
        """
        rng, actions, returns = np.random.default_rng(seed), np.array(actions), np.zeros(episodes)
        shares = self.starts.sum(axis=1)
        beliefs = rng.choice(self.starts / shares[:, None], episodes, p=shares / shares.sum())
        emissions = {
            action: np.reshape([x.sum(axis=1) for x in matrices], (-1, beliefs.shape[1])).T
            for action, matrices in self.matrices.items()
        }
        weight = 1.0
        while weight > 1e-4:
            chosen = actions[(beliefs @ vectors.T).argmax(axis=1)]
            for action, matrices in self.matrices.items():
                rows = np.flatnonzero((chosen == action) & beliefs.any(axis=1))
                returns[rows] += weight * beliefs[rows] @ self.rewards[action]
                cumulative = (beliefs[rows] @ emissions[action]).cumsum(axis=1)
                outcomes = (cumulative <= rng.random((len(rows), 1))).sum(axis=1)
                for outcome in np.unique(outcomes):
                    group = rows[outcomes == outcome]
                    if outcome == len(matrices):
                        beliefs[group] = 0
                    else:
                        joint = beliefs[group] @ matrices[outcome]
                        beliefs[group] = joint / joint.sum(axis=1, keepdims=True)
            weight *= discount
        return returns.mean(), returns.std() / episodes**0.5
