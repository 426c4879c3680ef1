"""A test of whether whoever acted saw the hidden state, and so more than the log holds.

The alternative is a hidden Markov model whose state emits the action as well as its outcome. The
test fires if that model predicts the actions as well as the clone does from the history, and if
the action then tells it something about the state on which the outcome depends.

No test can find all confounding: some confounded logs are identical to unconfounded logs of
another system.
"""

from typing import NamedTuple

import numpy as np

from unifilar._data import Episodes, Token
from unifilar._learning.arrays import encode_labels
from unifilar._learning.diagnostics.losses import standard_error
from unifilar._learning.hmm.baum_welch import HmmStructure
from unifilar._learning.offline.second_model import fit_hmm, relabel

# A behaviour that the history predicts to within this many bits leaves no room for anything else.
_MIN_ACTION_BITS = 0.05
# The alternative may trail the clone by this many bits per action.
_MAX_DEFICIT_BITS = 0.005
# The action must tell this many bits per step about the outcome, and this many standard errors.
_MIN_INFORMATION_BITS, _MIN_ERRORS = 0.01, 5


class Confounding(NamedTuple):
    """The evidence for a model whose hidden state drives the actions, in bits per step.

    Attributes:
        lead: By how much it predicts the actions better than the clone.
        information: By how much it predicts the outcomes better if it takes the action as evidence
            on the state, and not only as a cause.
        error: The standard error of `information`.
    """

    lead: float
    information: float
    error: float

    @property
    def is_found(self) -> bool:
        """Whether the evidence is strong enough for a warning."""
        least = max(_MIN_INFORMATION_BITS, _MIN_ERRORS * self.error)
        return self.lead > -_MAX_DEFICIT_BITS and self.information > least


def measure_confounding(
    episodes: Episodes, clone_bits: float, size: int, rng: np.random.Generator
) -> Confounding:
    """Fit the alternative with `size` states, and compare it with a clone that has this loss."""
    if clone_bits < _MIN_ACTION_BITS or size < 2:
        return Confounding(0.0, 0.0, 0.0)
    # The action moves into the part of a token that the state emits.
    events = encode_labels((x.action, x.reward) for x in episodes.alphabet).tolist()
    tokens = [
        x if x.is_start else Token(None, x.observation, event, x.terminated)
        for x, event in zip(episodes.alphabet, events, strict=True)
    ]
    joint = relabel(episodes, tokens, episodes.tokens)
    model, em = fit_hmm(joint, size, rng)
    beliefs = np.concatenate(list(em.iterate_beliefs(model)))
    steps = np.flatnonzero(~episodes.is_start[: len(beliefs)])
    # These hold P(token | state) and P(the token's action | state), with shape (alphabet, states).
    by_token = HmmStructure(joint.alphabet).predictive_probabilities(model).sum(axis=2)
    same_action = np.eye(episodes.action_ids.max() + 1)[episodes.action_ids]
    by_action = same_action @ (same_action.T @ by_token)
    before, taken = beliefs[steps - 1], episodes.tokens[steps]
    actions = np.vecdot(before, by_action[taken])
    as_evidence = np.vecdot(before, by_token[taken]) / actions
    as_cause = np.vecdot(before, (by_token / by_action)[taken])
    gains = np.log2(as_evidence / as_cause)
    lead = clone_bits + float(np.log2(actions).mean())
    return Confounding(lead, float(gains.mean()), standard_error(gains))
