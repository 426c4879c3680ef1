"""Simulated systems and logging rules, for the benchmark and the tests of offline policies."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class ControlledSystem(NamedTuple):
    """A POMDP whose episodes are truncated at `horizon` steps.

    Attributes:
        transitions: P(event, next state), with shape (actions, states, events, states).
        rewards: The reward of each action and event.
        start: The distribution of the first state.
        observe: A function of the last action or None, the state and a random generator.
        horizon: The time limit.
        goal: The state that terminates an episode, if there is one.
    """

    transitions: np.ndarray
    rewards: np.ndarray
    start: np.ndarray
    observe: Callable[[int | None, int, np.random.Generator], Any]
    horizon: int
    goal: int | None = None

    def compute_q_values(self) -> np.ndarray:
        """Return Q for an agent that sees the state, with shape (steps left, actions, states)."""
        rewards = np.einsum("askt,ak->as", self.transitions, self.rewards)
        moves = self.transitions.sum(axis=2) * (np.arange(len(self.start)) != self.goal)
        q_values = [0 * rewards]
        for _ in range(self.horizon):
            q_values.append(rewards + moves @ q_values[-1].max(axis=0))
        return np.array(q_values)

    def play(self, actor: Any, episodes: int, seed: int) -> dict[str, list[Any]]:
        """Return a log. The actor has `begin` and `step`, and is told the state if it has one."""
        rng, size = np.random.default_rng(seed), len(self.start)
        cumulative = self.transitions.reshape(-1, size, self.rewards.shape[1] * size).cumsum(2)
        names = "episode", "observation", "action", "reward", "next_observation", "terminated"
        rows = []
        for episode in range(episodes):
            state, reward = int(rng.choice(size, p=self.start)), None
            observation = self.observe(None, state, rng)
            for _ in range(self.horizon):
                if isinstance(actor, Rule):
                    actor.state = state
                is_first = reward is None
                action = int(
                    actor.begin(observation) if is_first else actor.step(observation, reward)
                )
                draw = cumulative[action, state].searchsorted(rng.random() * (1 - 1e-9))
                event, target = divmod(int(draw), size)
                reward, seen = float(self.rewards[action, event]), self.observe(action, target, rng)
                rows.append(
                    (episode, observation, action, reward, seen, target == self.goal, state)
                )
                state, observation = target, seen
                if state == self.goal:
                    break
        return dict(zip((*names, "state"), map(list, zip(*rows, strict=True)), strict=True))

    def sample_log(self, actor: Any, episodes: int, seed: int) -> dict[str, np.ndarray]:
        """Return a log without the true states, as `unifilar.learn` takes it."""
        log = self.play(actor, episodes, seed)
        return {name: np.array(column) for name, column in log.items() if name != "state"}

    def measure_return(self, actor: Any, episodes: int, seed: int) -> tuple[float, float]:
        """Return an actor's expected return and its standard error.

        The return is the optimal value less the regret of each action, both for an agent that
        sees the state. That has the same mean as the sum of the rewards, and far less variance.
        """
        log, q_values = self.play(actor, episodes, seed), self.compute_q_values()
        ids = np.array(log["episode"])
        left = self.horizon - (np.arange(len(ids)) - np.searchsorted(ids, ids))
        rows = q_values[left, :, log["state"]]
        regrets = np.bincount(ids, rows.max(axis=1) - rows[np.arange(len(ids)), log["action"]])
        best = self.start @ q_values[-1].max(axis=0)
        return float(best - regrets.mean()), float(regrets.std(ddof=1) / np.sqrt(episodes))


class Rule:
    """A logging policy: a function of the episode so far, with a share of random actions.

    Attributes:
        observations: The episode's observations, of which there is one more than of its actions.
        actions: The actions that were taken.
        rewards: Their rewards.
        state: The true state, which only a confounded rule reads.
    """

    def __init__(
        self, choose: Callable[["Rule"], int], num_actions: int, epsilon: float, seed: int
    ) -> None:
        self._choose, self._num_actions, self._epsilon = choose, num_actions, epsilon
        self.rng, self.state = np.random.default_rng([seed, 1]), 0

    def begin(self, observation: Any) -> int:
        self.observations, self.actions, self.rewards = [observation], list[int](), list[float]()
        return self._act()

    def step(self, observation: Any, reward: float) -> int:
        self.observations.append(observation)
        self.rewards.append(reward)
        return self._act()

    def _act(self) -> int:
        is_random = self.rng.random() < self._epsilon
        action = int(self.rng.integers(self._num_actions) if is_random else self._choose(self))
        self.actions.append(action)
        return action


RUN, LUBRICATE, REPLACE = range(3)
_CONDITIONS = np.array(list(itertools.product(range(3), range(2))))


def maintenance(*, discrete: bool) -> ControlledSystem:
    """A machine with hidden wear (0 to 2) and dryness (0 or 1), each read by a noisy sensor.

    If `discrete` is set, the two readings are rounded to one of 6 symbols.
    """
    transitions = np.zeros((3, 6, 2, 6))
    for state, (wear, dry) in enumerate(_CONDITIONS):
        breaks, wears, dries = [0, 0.02, 0.3][wear], 0.3 if dry else 0.03, 1 if dry else 0.08
        transitions[RUN, state, 1, 0] = breaks
        for next_wear, p in (wear, 1 - wears), (min(wear + 1, 2), wears):
            transitions[RUN, state, 0, 2 * next_wear + 1] += (1 - breaks) * p * dries
            transitions[RUN, state, 0, 2 * next_wear] += (1 - breaks) * p * (1 - dries)
        transitions[LUBRICATE, state, 0, 2 * wear] = transitions[REPLACE, state, 0, 0] = 1

    def observe(_: int | None, state: int, rng: np.random.Generator) -> Any:
        reading = _CONDITIONS[state] + 0.7 * rng.standard_normal(2)
        wear, dry = reading.tolist()
        return 2 * ((wear > 0.5) + (wear > 1.5)) + (dry > 0.5) if discrete else reading

    rewards = np.array([[1, -10], [0, 0], [-2, -2]], float)
    return ControlledSystem(transitions, rewards, np.eye(6)[0], observe, 50)


def _read_sensors(rule: Rule, count: int) -> list[tuple[float, float]]:
    """Return the last few readings of wear and dryness, padded with zeros."""
    recent = [divmod(x, 2) if isinstance(x, int) else x for x in rule.observations[-count:]]
    return [(0, 0)] * (count - len(recent)) + recent


def _react(rule: Rule) -> int:
    ((wear, dry),) = _read_sensors(rule, 1)
    return REPLACE if wear > 1.5 else LUBRICATE if dry > 0.5 else RUN


def _average_window(rule: Rule) -> int:
    wear, dry = zip(*_read_sensors(rule, 3), strict=True)
    return REPLACE if sum(wear) > 3.5 else LUBRICATE if sum(dry[1:]) > 1.5 else RUN


def _follow_schedule(rule: Rule) -> int:
    time = len(rule.observations)
    return REPLACE if time % 18 == 0 else LUBRICATE if time % 5 == 0 else RUN


def _count_alarms(rule: Rule) -> int:
    """Replace at the second high reading of a new machine, and lubricate after 6 steps."""
    renewals = (t for t, reward in enumerate(rule.rewards, 1) if reward < 0)
    age = len(rule.observations) - max(renewals, default=0)
    if sum(wear > 1.5 for wear, _ in _read_sensors(rule, age)) >= 2:
        return REPLACE
    return LUBRICATE if rule.actions[-6:] == [RUN] * 6 else RUN


def _peek_at_condition(rule: Rule) -> int:
    wear, dry = _CONDITIONS[rule.state]
    return REPLACE if wear == 2 else LUBRICATE if dry else RUN


LISTEN = 0


def tiger() -> ControlledSystem:
    """The tiger problem (Kaelbling, Littman and Cassandra, 1998), in episodes of 30 steps."""
    transitions = np.zeros((3, 2, 2, 2))
    transitions[LISTEN, :, 0] = np.eye(2)
    for door, state in np.ndindex(2, 2):
        transitions[1 + door, state, int(door == state)] = 0.5

    def observe(action: int | None, state: int, rng: np.random.Generator) -> int:
        return state ^ (rng.random() < 0.15) if action == LISTEN else 2

    rewards = np.array([[-1, -1], [10, -100], [10, -100]], float)
    return ControlledSystem(transitions, rewards, np.full(2, 0.5), observe, 30)


def _listen_once(rule: Rule) -> int:
    return LISTEN if rule.observations[-1] == 2 else 2 - int(rule.observations[-1])


def _listen_for_lead(rule: Rule) -> int:
    heard = list(itertools.takewhile(lambda x: x != 2, reversed(rule.observations)))
    lead = 2 * sum(heard) - len(heard)
    return LISTEN if abs(lead) < 2 else 1 if lead > 0 else 2


def _peek_at_tiger(rule: Rule) -> int:
    return LISTEN if rule.rng.random() < 0.6 else 2 - rule.state


_MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)
_HEIGHT, _WIDTH, _PITS = 4, 5, (7, 11, 13)


def slippery_room(slip: float = 0.2) -> ControlledSystem:
    """A 4 × 5 room whose cell is seen. A step costs 1 and a pit 10. The far corner is the goal."""
    size = _HEIGHT * _WIDTH
    exact = np.zeros((4, size, 2, size))
    for action, state in np.ndindex(4, size):
        cell = np.add(divmod(state, _WIDTH), _MOVES[action]).clip(0, [_HEIGHT - 1, _WIDTH - 1])
        target = int(cell @ [_WIDTH, 1])
        exact[action, state, int(target in _PITS), target] = 1
    transitions, rewards = (1 - slip) * exact + slip * exact.mean(0), np.tile([-1.0, -10], (4, 1))
    start = np.eye(size)[0]
    return ControlledSystem(transitions, rewards, start, lambda _, state, __: state, 40, size - 1)


def _walk_diagonally(rule: Rule) -> int:
    row, column = divmod(rule.observations[-1], _WIDTH)
    return 1 if row == _HEIGHT - 1 or (column <= row + 1 and column < _WIDTH - 1) else 2


# These rules read only what the log holds.
MAINTENANCE_RULES = {
    "reactive": _react,
    "window": _average_window,
    "schedule": _follow_schedule,
    "counter": _count_alarms,
}
TIGER_RULES = {"once": _listen_once, "lead": _listen_for_lead}
ROOM_RULES = {"diagonal": _walk_diagonally}
# These read the true state.
CONFOUNDED_RULES = {"maintenance": _peek_at_condition, "tiger": _peek_at_tiger}
