"""Episodes with a hidden vector at each step: played here, or read from a log."""

import random
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from unifilar._core import Floats, InputError, Ints, Progress, Stage, listed, subseed
from unifilar._data import (
    UNDECIDED_TIMING,
    Letter,
    RawEpisodes,
    Reading,
    check_observed,
    read_object,
)
from unifilar._envs import Environment, TimeStep, play_episode
from unifilar._probing.policies import Follower

# How an episode was played. ``UNSEEN`` marks a step that has no hidden vector.
OWN, NUDGED, RANDOM, UNSEEN = range(4)
# Each way's share of the steps, and its chance of a random action.
_WAYS = {OWN: (0.2, 0.0), NUDGED: (0.3, 0.15), RANDOM: (0.5, 1.0)}
_MOST_OWN_EPISODES = 500
_TAKEN_AS_BEFORE = (
    "A row's action is taken to follow from its observation and its hidden vector, though the log "
    "does not show that. Set timing to 'before' or 'after'."
)


class Traces(NamedTuple):
    recorded: RawEpisodes
    # After each letter.
    hidden: Floats
    ways: Ints


def played(
    follow: Follower, environment: Environment, steps: int, max_steps: int, seed: int
) -> Stage[Traces]:
    """Random actions show the machine, and what the memory does off its usual path."""
    chance = random.Random(subseed(seed, "probing"))
    letters, vectors, hidden, ways = list[Letter](), [], list[Floats](), list[int]()
    for way, (share, epsilon) in _WAYS.items():
        yield Progress("Playing the policy", len(letters) / steps)
        goal, episodes = len(letters) + share * steps, 0
        while len(letters) < goal and (way != OWN or episodes < _MOST_OWN_EPISODES):
            episodes += 1
            for step, memory in _episode(follow, environment, max_steps, epsilon, chance):
                letters.append(step.letter)
                vectors += [] if step.vector is None else [step.vector]
                hidden.append(memory)
                ways.append(UNSEEN if step.letter.ends else way)
            check_observed(len(letters) * (len(hidden[0]) + np.size(step.vector)))
    if len({len(memory) for memory in hidden}) > 1:
        raise InputError("the policy's hidden state must have the same size at every step")
    recorded = RawEpisodes(letters, np.array(vectors) if vectors else None, recording=False)
    return _checked(Traces(recorded, np.array(hidden), np.array(ways)))


def _episode(
    follow: Follower, environment: Environment, max_steps: int, epsilon: float, rng: random.Random
) -> Iterator[tuple[TimeStep, Floats]]:
    wanted, actions = 0, len(environment.action_names)

    def choose() -> int:
        return rng.randrange(actions) if rng.random() < epsilon else wanted

    memory = np.zeros(0, np.float32)
    for step in play_episode(environment, rng.getrandbits(31), max_steps, choose):
        if not step.letter.ends:
            wanted, memory = follow(step)
        yield step, memory


def logged(source: Any, reading: Reading, hidden: str | None) -> Traces:
    """A row's vector is the one that has taken in that row's observation."""
    log = read_object(source, reading)
    if not isinstance(log, RawEpisodes) or log.source is None:
        raise InputError("give a policy and its environment, or a log with hidden vectors")
    if not any(letter.action for letter in log.letters):
        raise InputError("this log has no actions, so it shows no policy")
    if UNDECIDED_TIMING in log.remarks.warnings:
        traces = logged(source, reading.model_copy(update={"timing": "before"}), hidden)
        traces.recorded.remarks.warnings.append(_TAKEN_AS_BEFORE)
        return traces
    before = log.remarks.settled.get("timing", "before") == "before"
    as_observed = {"observation": _columns(log, hidden or "hidden"), "next_observation": "none"}
    as_observed |= {"treat_as": "numbers", "timing": "before" if before else "after"}
    memories = read_object(source, reading.model_copy(update=as_observed))
    if not isinstance(memories, RawEpisodes) or memories.vectors is None or not memories.source:
        raise InputError("the hidden vectors must be numbers")
    found = memories.source.seen >= 0
    by_row = np.full(len(log.source.numbers) + 1, -1)
    by_row[memories.source.seen[found]] = np.flatnonzero(found)
    places = by_row[np.append(log.source.acted[1:], -1) if before else log.source.seen]
    vectors = memories.vectors.reshape(len(memories.vectors), -1).astype(np.float32)
    ways = np.where((places < 0) | np.array([x.ends for x in log.letters]), UNSEEN, OWN)
    return _checked(Traces(log, vectors[places], ways))


def _columns(log: RawEpisodes, hidden: str) -> str:
    unused = [name for name, role in log.columns.items() if role is None]
    pattern = re.compile(rf"{re.escape(hidden.strip())}[\W_]*\d*\W?", re.IGNORECASE)
    if "," in hidden or (parts := list(filter(pattern.fullmatch, unused))):
        return hidden if "," in hidden else ",".join(parts)
    raise InputError(
        f"no unused column is called {hidden[:40]!r}, with or without a number. Name the hidden "
        f"vector with the option hidden; the unused columns are {listed(unused) or 'none'}"
    )


def _checked(traces: Traces) -> Traces:
    vectors = traces.hidden[traces.ways != UNSEEN]
    if not vectors.size or not np.isfinite(vectors).all():
        raise InputError("the hidden vectors must hold finite numbers")
    return traces
