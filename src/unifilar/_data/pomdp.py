"""A system that is given by its probabilities, such as a POMDP, an MDP or a machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from unifilar._core import DEFAULT_DISCOUNT, InputError, limits
from unifilar._data.backoff import expand_backoff
from unifilar._data.transducer import (
    SUM_TOLERANCE,
    Start,
    Transducer,
    Transition,
    group_transitions,
    is_unifilar,
    list_actions,
    make_states,
)

Key = TypeVar("Key")

_SIZE_LIMITS = {
    "states": limits.MAX_MODEL_STATES,
    "actions": limits.MAX_ACTIONS,
    "observations": limits.MAX_MODEL_STATES,
    "rows": limits.MAX_MODEL_ROWS,
    "outcomes": limits.MAX_MODEL_OUTCOMES,
}


class StartOutcome(NamedTuple):
    """One way for an episode to start: its initial state, and its first observation if any."""

    probability: float
    state: int
    observation: str | None


class Successor(NamedTuple):
    """One possible result of an action. Its `state` is None if the episode terminates."""

    probability: float
    state: int | None
    observation: str | None
    reward: float


@dataclass(frozen=True)
class TabularPomdp:
    """A finite POMDP with sparse tables, which can be simulated to produce episodes.

    Attributes:
        num_states: The number of hidden states.
        actions: The names of the actions, or `(None,)` for a process without actions.
        start: The joint distribution of the initial state and the first observation.
        successors: The distribution that follows each pair (state, action index). If a pair is
            absent, that action is undefined in that state.
        discount: The discount factor that the source file gave, if any.
        stationary: Whether the process is always running, so that `start` is its stationary
            distribution.
        machine: The unifilar machine that the POMDP was converted from, if any.
    """

    num_states: int
    actions: tuple[str | None, ...]
    start: list[StartOutcome]
    successors: Mapping[tuple[int, int], list[Successor]]
    discount: float | None = None
    stationary: bool = False
    machine: Transducer | None = None


def machine_to_pomdp(machine: Transducer) -> TabularPomdp:
    """Convert a machine or a generator into a POMDP with the same states.

    The result counts as stationary if it never terminates, defines every action in every state,
    and may start in any state without a first observation.

    Raises:
        InputError: If the model has no transitions, is too large, or emits measurements.
    """
    if machine.emissions is not None:
        raise InputError(
            "This generator emits measurements, so it cannot serve as an environment. Draw a log "
            "from it with its method sample, or export it as a .POMDP file, which approximates "
            "the measurements by symbols."
        )
    machine = expand_backoff(machine)
    actions, num_states = list_actions(machine), len(machine.states)
    if not actions:
        raise InputError("The machine has no transitions.")
    check_model_size(states=num_states, actions=len(actions))
    successors = {
        (source, actions.index(action)): [
            Successor(t.probability, t.target, t.observation, t.reward) for t in row
        ]
        for (source, action), row in group_transitions(machine).items()
    }
    never_terminates = all(t.target is not None for t in machine.transitions)
    start_states = {s.state for s in machine.start if s.observation is None and s.probability}
    is_complete = len(successors) == num_states * len(actions)
    return TabularPomdp(
        num_states=num_states,
        actions=tuple(actions),
        start=[StartOutcome(s.probability, s.state, s.observation) for s in machine.start],
        successors=successors,
        stationary=never_terminates and is_complete and len(start_states) == num_states,
        machine=machine if is_unifilar(machine) else None,
    )


def pomdp_to_generator(pomdp: TabularPomdp) -> Transducer:
    """Convert a POMDP into a generator with the same states. Its transitions have no counts."""
    return Transducer(
        format="unifilar.generator",
        states=make_states(pomdp.num_states),
        start=tuple(Start(**start._asdict()) for start in pomdp.start),
        transitions=tuple(
            Transition(
                source=source,
                action=pomdp.actions[action],
                observation=observation,
                reward=reward,
                target=target,
                probability=probability,
            )
            for (source, action), row in pomdp.successors.items()
            for probability, target, observation, reward in row
        ),
        discount=DEFAULT_DISCOUNT if pomdp.discount is None else pomdp.discount,
    )


def check_model_size(**counts: int) -> None:
    """Raise `InputError` if a count, such as `states=` or `outcomes=`, is over its limit."""
    for kind, count in counts.items():
        if count > (limit := _SIZE_LIMITS[kind]):
            raise InputError(f"The model has {count:,} {kind} or more; the limit is {limit:,}.")


def normalise_probabilities(probabilities: Mapping[Key, float], subject: str) -> dict[Key, float]:
    """Rescale a distribution to sum to exactly 1, which corrects rounding in a hand-written file.

    Args:
        probabilities: The probability of each key.
        subject: What an error message calls the distribution, as the subject of a sentence.

    Raises:
        InputError: If a probability is negative, or the sum is off by more than rounding.
    """
    if any(probability < 0 for probability in probabilities.values()):
        raise InputError(f"{subject} has a negative probability.")
    total = sum(probabilities.values())
    if abs(total - 1) > SUM_TOLERANCE:
        raise InputError(f"{subject} sums to {total:g}, not 1.")
    return {key: probability / total for key, probability in probabilities.items()}
