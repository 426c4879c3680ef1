"""A model as it appears to an observer who does not see its rewards."""

from unifilar._data import Transducer, expand_backoff, has_observable_state
from unifilar._machines.caching import cache_per_model


@cache_per_model
def drop_rewards(model: Transducer) -> Transducer:
    """Return a generator with the same states, in which every reward is 0.

    Filtering it marginalises over the model's rewards. A machine becomes a generator, because its
    next state may depend on the reward.

    Raises:
        InputError: If the model backs off, and has too many transitions to list.
    """
    if not any(t.reward for t in model.transitions):
        return model
    model, zero = expand_backoff(model), {"reward": 0.0}
    steps = tuple(t.model_copy(update=zero) if t.reward else t for t in model.transitions)
    perception = model.perception and model.perception.model_copy(update={"reward_levels": ()})
    # The calibration holds anomaly scores that count the rewards.
    changes = {"format": "unifilar.generator", "perception": perception, "calibration": None}
    return model.model_copy(update=changes | {"transitions": steps})


def is_state_known(model: Transducer, *, hide_rewards: bool) -> bool:
    """Return whether every history from the start determines the state, with or without rewards."""
    if not hide_rewards:
        return has_observable_state(model)
    steps = {
        (t.source, t.action, t.observation, t.target)
        for t in model.transitions
        if t.target is not None and t.probability > 0
    }
    return has_observable_state(model) and len({step[:3] for step in steps}) == len(steps)
