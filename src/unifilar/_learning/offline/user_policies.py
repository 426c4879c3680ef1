"""A user's own policy, as something that reads the rows of a log."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from unifilar._core import Floats, InputError, Ints, format_names
from unifilar._data import RawEpisodes, index_tokens
from unifilar._learning.offline.logged_rows import LoggedRows
from unifilar._learning.offline.simulation import RowPlayer
from unifilar._machines import canonical_value, draw_indices

# In a table, this key stands for every observation that is not listed.
DEFAULT_KEY = "*"
_SUM_TOLERANCE = 1e-3


def check_user_policy(policy: Any, log: RawEpisodes) -> None:
    """Raise `InputError` for what is plainly wrong with a policy, before a model is fitted."""
    if not (isinstance(policy, Mapping) or _is_actor(policy) or callable(policy)):
        raise InputError(
            "The policy must be an actor with begin() and step(), a function of the observation, "
            f"or a dict from observations to actions, not {type(policy).__name__}."
        )
    if isinstance(policy, Mapping) and log.inputs is None:
        alphabet, _ = index_tokens(log.tokens)
        names = dict.fromkeys(x.action for x in alphabet if x.action and not x.is_start)
        reader = _ActionReader(tuple(names))
        for choice in policy.values():
            reader.weigh(choice)


def adapt_user_policy(policy: Any, log: LoggedRows) -> RowPlayer:
    """Return the player for an actor, a function or a table.

    Raises:
        InputError: If a table lacks an observation, or the log's observations are measurements.
    """
    if isinstance(policy, Mapping):
        return _TablePlayer(policy, log)
    return _ActorPlayer(policy, log) if _is_actor(policy) else _FunctionPlayer(policy, log)


def _is_actor(policy: Any) -> bool:
    return all(callable(getattr(policy, name, None)) for name in ("begin", "step"))


def _to_name(value: Any) -> str:
    """Return the text of an action or an observation, in the form that all its spellings share."""
    if not isinstance(value, str | int) and hasattr(value, "item") and np.size(value) == 1:
        value = value.item()
    return str(canonical_value(str(value)))


class _ActionReader:
    """Finds a policy's choices among the log's actions."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        self._index = {_to_name(name): index for index, name in enumerate(names)}
        self._index |= {name: index for index, name in enumerate(names)}

    def find(self, action: Any) -> int:
        name = action if isinstance(action, str) and action in self._index else _to_name(action)
        if name not in self._index:
            raise InputError(
                f"The policy takes the action {name[:40]!r}, which the log never shows. The log's "
                f"actions are {format_names(sorted(self._names))}."
            )
        return self._index[name]

    def weigh(self, choice: Any) -> Floats:
        """Return the probability of each action, given one action or a dict of probabilities."""
        weights = np.zeros(len(self._names))
        for action, p in choice.items() if isinstance(choice, Mapping) else [(choice, 1)]:
            if not (isinstance(p, Real) and 0 <= float(p) <= 1):
                raise InputError(f"An action's probability must be from 0 to 1, not {p!r}.")
            if p:
                weights[self.find(action)] += float(p)
        if not math.isclose(weights.sum(), 1, abs_tol=_SUM_TOLERANCE):
            raise InputError(f"The probabilities of the actions sum to {weights.sum():g}, not 1.")
        return weights

    def choose(self, choice: Any, rng: np.random.Generator) -> int:
        if isinstance(choice, Mapping):
            return int(draw_indices(self.weigh(choice)[None], rng)[0])
        return self.find(choice)


class _TablePlayer:
    """Plays a dict from the last observation to an action, or to a dict of probabilities."""

    is_sequential = False

    def __init__(self, table: Mapping[Any, Any], log: LoggedRows) -> None:
        if log.observations is not None and set(table) != {DEFAULT_KEY}:
            raise InputError(
                "The log's observations are measurements, which a table cannot list. Give the "
                "policy as a Python function."
            )
        alphabet, self._tokens = list(log.episodes.alphabet), log.episodes.tokens
        if log.source.vectors is None:
            alphabet, self._tokens = index_tokens([log.source.tokens[x] for x in log.positions])
        reader = _ActionReader(log.action_names)
        listed = {_to_name(key): choice for key, choice in table.items()}
        listed |= {key: choice for key, choice in table.items() if isinstance(key, str)}
        self._weights, missing = np.ones((len(alphabet), len(log.action_names))), set[str]()
        for weights, token in zip(self._weights, alphabet, strict=True):
            keys = [token.observation, _to_name(token.observation)] * (
                token.observation is not None
            )
            if found := [listed[key] for key in (*keys, DEFAULT_KEY) if key in listed]:
                weights[:] = reader.weigh(found[0])
            elif not token.terminated:
                missing.add(token.observation or "(a start without an observation)")
        if missing:
            raise InputError(
                f"The policy's table has no action for {format_names(sorted(missing))}. List every "
                f"observation, or give a default under the key {DEFAULT_KEY!r}."
            )

    def reset(self, num_episodes: int) -> None:
        pass

    def act(self, slots: Ints, rows: Ints, rng: np.random.Generator) -> Ints:
        return draw_indices(self._weights[self._tokens[rows]], rng)


class _FunctionPlayer:
    """Plays a function of the last observation."""

    is_sequential = False

    def __init__(self, function: Callable[[Any], Any], log: LoggedRows) -> None:
        self._function, self._log, self._reader = function, log, _ActionReader(log.action_names)
        names = {log.source.tokens[x].observation for x in log.positions} - {None}
        self._symbols: dict[str | None, Any] = {name: name for name in names}
        with suppress(ValueError):
            numbers = {name: int(_to_name(name)) for name in names}
            # A code such as "007" is text.
            if all(str(number) == _to_name(name) for name, number in numbers.items()):
                self._symbols = numbers

    def reset(self, num_episodes: int) -> None:
        pass

    def act(self, slots: Ints, rows: Ints, rng: np.random.Generator) -> Ints:
        return np.array([self._reader.choose(self._respond(row), rng) for row in rows.tolist()])

    def _respond(self, row: int) -> Any:
        return self._function(self._observe(row))

    def _observe(self, row: int) -> Any:
        """Return a row's symbol, its measurements, a pair of the two, or None if it has neither."""
        source, position = self._log.source, self._log.positions[row]
        name = source.tokens[position].observation
        if name is None or source.vectors is None:
            return self._symbols.get(name)
        vector = source.vectors[position].copy()
        return (self._symbols[name], vector) if name else vector


class _ActorPlayer(_FunctionPlayer):
    """Plays an actor, which remembers one episode at a time."""

    is_sequential = True

    def __init__(self, actor: Any, log: LoggedRows) -> None:
        super().__init__(actor.begin, log)
        self._actor = actor

    def _respond(self, row: int) -> Any:
        if self._log.actions[row] < 0:
            return super()._respond(row)
        return self._actor.step(self._observe(row), float(self._log.rewards[row]))
