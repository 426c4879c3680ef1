"""How often a controller acts as a policy would, where the policy has no exact value to compare."""

import numpy as np

from unifilar._core import round_float_error
from unifilar._data import Transducer
from unifilar._machines.planners.controllers.evaluation import ControllerEvaluator, NodeLinks
from unifilar._machines.planners.player import PolicyPlayer
from unifilar._machines.planners.policy import ModelPolicy

_NUM_STEPS, _EPISODE_LENGTH = 2_000, 100


def measure_agreement(
    evaluator: ControllerEvaluator, graph: NodeLinks, policy: ModelPolicy, model: Transducer
) -> float:
    """Simulate a controller, and return the share of steps that take the policy's likeliest action.

    The policy follows the controller's own history.
    """
    rng = np.random.default_rng(0)
    player, agrees = PolicyPlayer(policy, model, rng), list[bool]()
    while len(agrees) < _NUM_STEPS:
        node, action, state = -1, -1, 0
        for _ in range(_EPISODE_LENGTH):
            table = evaluator.tables[action]
            first, last = table.matrix.indptr[state : state + 2]
            entry = first + np.searchsorted(table.matrix.data[first:last].cumsum(), rng.random())
            # What a row lacks of 1 is its probability of terminating.
            if entry == last:
                break
            arrival = table.matrix.indices[entry]
            signal, state = table.signal_ids[arrival], table.targets[arrival]
            player.observe(evaluator.make_token(action, signal))
            node = graph.links[node, signal]
            action, shares = graph.actions[node], player.probabilities()
            agrees.append(shares.get(evaluator.actions[action], 0) == max(shares.values()))
    return round_float_error(float(np.mean(agrees)))
