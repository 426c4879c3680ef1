"""What a machine expects next, and logs drawn from it."""

import math
import random

import polars as pl

from unifilar._core import InputError, whole_seed
from unifilar._data import RawEpisodes, Transducer, actions_of, check_steps, dead_ends_of, model_of
from unifilar._machines.filtering import filter_of
from unifilar._machines.new_logs import letters_for

_OUTCOME = {"observation": pl.String, "reward": pl.Float64, "terminated": pl.Boolean}


def predict(machine: Transducer, history: RawEpisodes, action: str | None) -> pl.DataFrame:
    actions = actions_of(machine)
    if action not in actions:
        known = "takes no actions" if None in actions else f"has the actions {actions[:20]}"
        raise InputError(f"the action is {action!r}, but this machine {known}")
    state_filter = filter_of(machine)
    belief, ended = state_filter.begin(None), False
    for letter in letters_for(machine, history):
        ended = letter.ends
        if letter.opens:
            belief = state_filter.open(letter, midway=bool(history.recording))
        else:
            belief = state_filter.update(belief, letter.action, letter.symbol)
    if ended:
        raise InputError("the history's last episode has ended, so nothing follows it")
    chances = state_filter.predict(belief, action)
    if not chances and not set(belief) <= dead_ends_of(machine):
        raise InputError(f"the machine never saw what {action!r} does after such a history")
    rows = [(*symbol, chance) for symbol, chance in chances.items()]
    frame = pl.DataFrame(rows, _OUTCOME | {"probability": pl.Float64}, orient="row")
    return frame.sort("probability", descending=True, maintain_order=True)


def sample(machine: Transducer, steps: int, seed: int, longest: float = math.inf) -> pl.DataFrame:
    """An episode table. Each action is drawn from those that were tried in the state."""
    if steps < 1:
        raise InputError("steps must be at least 1")
    check_steps(steps)
    model, draws = model_of(machine), random.Random(whole_seed(seed))
    tried: dict[int | None, list[int]] = {}
    for source, action in model.rows:
        tried.setdefault(source, []).append(action)
    if not any(opening.state in tried and opening.probability for opening in model.start):
        raise InputError("no transition leaves this machine's start")
    rows: list[tuple[object, ...]] = []
    episode, length = -1, 0
    state: int | None = None
    while steps:
        if state is None or state not in tried or length >= longest:
            (opening,) = draws.choices(model.start, [one.probability for one in model.start])
            episode, state, length = episode + 1, opening.state, 0
            if opening.observation is not None:
                rows.append((episode, None, opening.observation, None, False, state))
            continue
        action = draws.choice(tried[state])
        row = model.rows[state, action]
        ((_, state, seen, reward),) = draws.choices(row, [one.probability for one in row])
        rows.append((episode, model.actions[action], seen, reward, state is None, state))
        steps, length = steps - 1, length + 1
    schema = {"episode": pl.Int64, "action": pl.String} | _OUTCOME | {"state": pl.Int64}
    return pl.DataFrame(rows, schema, orient="row")
