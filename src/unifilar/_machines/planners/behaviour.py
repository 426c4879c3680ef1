"""A model of whoever acted in a log: a decision tree on features of the episode so far.

It also says which actions the log supports, so that an offline policy can follow a plan only there
(Laroche, Trichelair and Tachet des Combes, 2019).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from unifilar._core import Bools, Floats, Ints, Record, jit
from unifilar._data import Token
from unifilar._machines.inference.filters import Belief

Signal = Literal[
    "observation", "action", "reward", "state", "count", "number", "measurement", "belief"
]
CATEGORICAL_SIGNALS = "observation", "action", "reward", "state"
# A feature looks back over at most this many steps, apart from its running sums.
MAX_LOOKBACK = 8
# An action is supported only if it makes up this share of the logged actions in its leaf.
_MIN_SUPPORTED_SHARE = 0.01
# An action is rare in a leaf if it has less than this fraction of the most common one's count.
_RARE_FRACTION = 0.5
_TOKEN, _MEASUREMENT, _BELIEF, _STATE = range(4)


class HistoryFeature(Record):
    """A number that summarises an episode so far.

    Each step computes `total = decay * total + signal`. The feature is the sum of the last
    `window` totals, after skipping the latest `lag`.
    """

    signal: Signal
    """An observation, an action and a reward are given by their codes. "state" is the model's
    likeliest state, "count" is 1, and "number" is the observation's symbol as a number."""
    index: int = Field(default=0, ge=0)
    """This is the column of a measurement, or the state whose belief is read."""
    observations: tuple[int, ...] = ()
    """If this lists codes, a count counts only those observations."""
    above: float | None = None
    """If this is set, a measurement gives 1 where it is larger, and otherwise 0."""
    decay: float = Field(default=0.0, ge=0, le=1)
    reset_actions: tuple[int, ...] = ()
    """A step whose action has one of these codes first sets the total to 0."""
    reset_rewards: tuple[int, ...] = ()
    period: int = Field(default=0, ge=0)
    """If this is positive, the total is taken modulo it."""
    lag: int = Field(default=0, ge=0, lt=MAX_LOOKBACK)
    window: int = Field(default=1, ge=1, le=MAX_LOOKBACK)


class Vocabulary(Record):
    """The values that a log holds. A value's code is its index plus 1, and any other has code 0."""

    actions: tuple[str, ...] = Field(min_length=1)
    observations: tuple[str, ...]
    rewards: tuple[float, ...]

    def encode(self, tokens: Sequence[Token]) -> Ints:
        """Return the codes of the action, observation and reward, with shape (3, tokens)."""
        actions, observations, rewards = self._codes
        codes = [
            (
                actions.get(x.action, 0),
                observations.get(x.observation, 0),
                0 if x.is_start else rewards.get(x.reward, 0),
            )
            for x in tokens
        ]
        return np.array(codes).T

    @cached_property
    def numbers(self) -> Floats | None:
        """The number that each observation's code stands for, unless some symbol is no number."""
        try:
            numbers = np.array([0.0, *map(float, self.observations)])
        except ValueError:
            return None
        return numbers if np.isfinite(numbers).all() else None

    @cached_property
    def _codes(self) -> list[dict[str | float | None, int]]:
        lists: list[Sequence[str | float]] = [self.actions, self.observations, self.rewards]
        return [{value: code for code, value in enumerate(values, 1)} for values in lists]


class BeliefRows(NamedTuple):
    """Many beliefs, each over a few states. Both arrays have shape (beliefs, width)."""

    states: Ints
    probabilities: Floats

    @property
    def likeliest(self) -> Ints:
        """The likeliest state of each belief."""
        columns = self.probabilities.argmax(axis=1)
        return np.asarray(self.states[np.arange(len(columns)), columns])

    def select(self, rows: Ints | slice) -> Self:
        """Return some of the beliefs."""
        return self._replace(states=self.states[rows], probabilities=self.probabilities[rows])


class HistoryScanner:
    """Computes features step by step, for tokens of one alphabet and for many episodes at once.

    Args:
        features: The features.
        vocabulary: The values that their codes refer to.
        alphabet: The tokens.
    """

    def __init__(
        self, features: Sequence[HistoryFeature], vocabulary: Vocabulary, alphabet: Sequence[Token]
    ) -> None:
        actions, observations, rewards = vocabulary.encode(alphabet)
        signals, decays = np.zeros((2, len(alphabet), len(features)))
        numbers = vocabulary.numbers
        by_signal = {"action": actions, "observation": observations, "reward": rewards, "count": 1}
        by_signal["number"] = 0 if numbers is None else numbers[observations]
        for column, x in enumerate(features):
            signals[:, column], decays[:, column] = by_signal.get(x.signal, 0), x.decay
            if x.observations:
                signals[:, column] = np.isin(observations, x.observations)
            if x.reset_actions or x.reset_rewards:
                is_reset = np.isin(actions, x.reset_actions) | np.isin(rewards, x.reset_rewards)
                decays[is_reset, column] = 0
        kinds = {"measurement": _MEASUREMENT, "belief": _BELIEF, "state": _STATE}
        rows = [(kinds.get(x.signal, _TOKEN), x.index, x.period, x.lag, x.window) for x in features]
        settings = np.array(rows, np.int64).reshape(len(features), 5)
        cutoffs = np.array([np.nan if x.above is None else x.above for x in features], float)
        is_start = np.array([token.is_start for token in alphabet])
        self._tables = settings, cutoffs, signals, decays, is_start
        self._memory_shape = len(features), max((x.lag + x.window for x in features), default=1)

    def make_memory(self, slots: int) -> Floats:
        """Return the memory of this many episodes. A start token clears its episode's part."""
        return np.zeros((slots, *self._memory_shape))

    def scan(
        self, memory: Floats, slots: Ints, tokens: Ints, vectors: Floats, beliefs: BeliefRows
    ) -> Floats:
        """Read steps in order, and return the features after each, with shape (steps, features).

        Args:
            memory: It is updated in place.
            slots: The episode that each step belongs to, as an index into `memory`.
            tokens: Each step's index into the alphabet.
            vectors: The measurements, with shape (steps, columns). A missing one counts as 0.
            beliefs: The model's belief after each step.
        """
        return _scan(self._tables, memory, slots, tokens, vectors, *beliefs)


class BehaviourSplit(Record):
    """An inner node of the tree. A child `c` below 0 is the leaf `-1 - c`."""

    feature: int = Field(ge=0)
    threshold: float = 0.0
    """An ordered feature passes if it is at most this."""
    values: tuple[int, ...] = ()
    """A categorical feature passes if it is one of these."""
    passed: int
    failed: int


class LoggedBehaviour(Record):
    """The behaviour that a log shows, and the counts that say which actions it supports."""

    vocabulary: Vocabulary
    features: tuple[HistoryFeature, ...]
    splits: tuple[BehaviourSplit, ...]
    """The root comes first. Without any split, the tree is one leaf."""
    leaf_counts: tuple[tuple[int, ...], ...]
    """For each leaf, this is how often the log took each action."""
    state_counts: tuple[tuple[float, ...], ...] = ()
    """For each state of the model, this is the expected number of times that it did."""
    min_count: int = Field(default=1, ge=1)
    """An action is supported if the leaf and the belief both have this count for it."""
    hazard_limits: tuple[float, ...] = ()
    """An action is overdue once its cumulative hazard exceeds its limit here. It is then taken in
    place of a plan's, because the log seldom goes so long without it."""
    drops_rare_actions: bool = False
    """If this is true, a leaf's actions with under half of its largest count are never taken."""

    @model_validator(mode="after")
    def _check_tree(self) -> Self:
        rows, leaves = self.leaf_counts, len(self.leaf_counts)
        widths = {len(row) for row in (*rows, *self.state_counts, self.hazard_limits) if row}
        if not rows or widths != {len(self.vocabulary.actions)} or any(sum(x) <= 0 for x in rows):
            raise ValueError("Each leaf and each state must have a count for each action.")
        for index, split in enumerate(self.splits):
            children = split.passed, split.failed
            if not all(-leaves <= x < 0 or index < x < len(self.splits) for x in children):
                raise ValueError("A split must lead to later splits or to leaves.")
            if split.feature >= len(self.features) or min(split.values, default=0) < 0:
                raise ValueError("A split refers to a feature or a value that does not exist.")
        return self

    @property
    def num_columns(self) -> int:
        """The number of measurements that an observation must hold for the features."""
        return max((x.index + 1 for x in self.features if x.signal == "measurement"), default=0)

    def find_leaves(self, values: Floats) -> Ints:
        """Return the leaf of each row of feature values."""
        return _descend(*self._tree, values)

    @property
    def probabilities(self) -> Floats:
        """The probability of each action in each leaf, with shape (leaves, actions)."""
        return self._tables[0]

    def accumulate_hazards(self, memory: Floats, slots: Ints, taken: Ints, leaves: Ints) -> Floats:
        """Return each action's cumulative hazard after each step, with shape (steps, actions).

        That is minus the logarithm of the probability that the behaviour would have gone without
        the action since it was last taken, up to and including the next choice.

        Args:
            memory: The hazards of each episode, which are updated in place.
            slots: The episode that each step belongs to.
            taken: The index of each step's action, or -1 at a start.
            leaves: The leaf after each step.
        """
        return _accumulate(self._hazards, memory, slots, taken, leaves)

    def weigh_actions(
        self, leaves: Ints, hazards: Floats, beliefs: BeliefRows, planned: Ints
    ) -> Floats:
        """Return the probability of each action, with shape (rows, actions).

        Args:
            leaves: Each row's leaf.
            hazards: Each row's cumulative hazards.
            beliefs: Each row's belief.
            planned: The index of the action that a plan proposes in each row, or -1 for none. It
                is taken if the log supports it, and otherwise the behaviour decides.
        """
        probabilities, is_supported, state_counts = self._tables
        weights = probabilities[leaves]
        if self.hazard_limits:
            excess = hazards - self.hazard_limits
            planned = np.where(excess.max(axis=1) > 0, excess.argmax(axis=1), planned)
        if len(state_counts):
            counts = state_counts[beliefs.states, planned[:, None]] * beliefs.probabilities
            # The margin keeps a count that is exactly the minimum, despite rounding.
            is_taken = (planned >= 0) & (counts.sum(axis=1) > 0.999 * self.min_count)
            is_taken &= is_supported[leaves, planned]
            weights[is_taken] = np.arange(weights.shape[1]) == planned[is_taken, None]
        return weights

    @cached_property
    def _tables(self) -> tuple[Floats, Bools, Floats]:
        counts = np.array(self.leaf_counts, float)
        least = np.maximum(self.min_count, _MIN_SUPPORTED_SHARE * counts.sum(1, keepdims=True))
        is_supported = counts >= least
        if self.drops_rare_actions:
            counts[counts < _RARE_FRACTION * counts.max(axis=1, keepdims=True)] = 0
        return counts / counts.sum(1, keepdims=True), is_supported, np.array(self.state_counts)

    @cached_property
    def _hazards(self) -> Floats:
        counts = np.array(self.leaf_counts)
        return np.asarray(-np.log1p(-counts / (counts.sum(axis=1, keepdims=True) + 1)))

    @cached_property
    def _tree(self) -> tuple[Ints, Floats, Bools]:
        splits = self.splits
        nodes = np.array([(x.feature, x.passed, x.failed) for x in splits], np.int64).reshape(-1, 3)
        thresholds = np.array([np.nan if x.values else x.threshold for x in splits], float)
        width = 1 + max((value for x in splits for value in x.values), default=0)
        members = np.zeros((len(splits), width), bool)
        for row, split in zip(members, splits, strict=True):
            row[list(split.values)] = True
        return nodes, thresholds, members


class BehaviourState(NamedTuple):
    """What a behaviour remembers of one episode, and the leaf that this leads to."""

    memory: Floats
    hazards: Floats
    leaf: Ints
    beliefs: BeliefRows


class BehaviourTracker:
    """Follows a behaviour through single steps. It holds tables, and callers hold the state."""

    def __init__(self, behaviour: LoggedBehaviour) -> None:
        self._behaviour, self._scanners = behaviour, dict[Token, HistoryScanner]()
        self._actions, self._zero = behaviour.vocabulary.actions, np.zeros(1, np.int64)
        self._missing = np.full(behaviour.num_columns, np.nan)

    def advance(
        self, state: BehaviourState | None, token: Token, vector: Floats | None, belief: Belief
    ) -> BehaviourState:
        """Return the state after a token, given its measurements and the belief after it."""
        behaviour = self._behaviour
        if (scanner := self._scanners.get(token)) is None:
            scanner = HistoryScanner(behaviour.features, behaviour.vocabulary, [token])
            # Only known tokens are cached, so that a stream of new values cannot fill the memory.
            if behaviour.vocabulary.encode([token]).all() or token.is_start:
                self._scanners[token] = scanner
        memory = scanner.make_memory(1) if state is None else state.memory.copy()
        beliefs = BeliefRows(np.array([[*belief]], np.int64), np.array([[*belief.values()]], float))
        is_complete = len(self._missing) and vector is not None
        vectors = np.array(vector if is_complete else self._missing, float).reshape(1, -1)
        values = scanner.scan(memory, self._zero, self._zero, vectors, beliefs)
        leaf, actions = behaviour.find_leaves(values), self._actions
        hazards = np.zeros((1, len(actions))) if state is None else state.hazards.copy()
        if behaviour.hazard_limits:
            taken = actions.index(token.action) if token.action in actions else -1
            behaviour.accumulate_hazards(hazards, self._zero, np.array([taken]), leaf)
        return BehaviourState(memory, hazards, leaf, beliefs)

    def probabilities(self, state: BehaviourState, planned: str | None) -> dict[str, float]:
        """Return the distribution of the next action, given the one that a plan proposes."""
        index = self._actions.index(planned) if planned in self._actions else -1
        (weights,) = self._behaviour.weigh_actions(
            state.leaf, state.hazards, state.beliefs, np.array([index])
        )
        return {name: p for name, p in zip(self._actions, weights.tolist(), strict=True) if p}


@jit
def _scan(
    tables: tuple[Ints, Floats, Floats, Floats, Bools],
    memory: Floats,
    slots: Ints,
    tokens: Ints,
    vectors: Floats,
    states: Ints,
    probabilities: Floats,
) -> Floats:
    settings, cutoffs, signals, decays, is_start = tables
    values = np.zeros((len(tokens), len(settings)))
    for step in range(len(tokens)):
        slot, token = slots[step], tokens[step]
        for f in range(len(settings)):
            kind, index, period = settings[f, 0], settings[f, 1], settings[f, 2]
            signal, highest = signals[token, f], -1.0
            if kind == _MEASUREMENT and not np.isnan(vectors[step, index]):
                signal = vectors[step, index]
                if not np.isnan(cutoffs[f]):
                    signal = 1.0 if signal > cutoffs[f] else 0.0
            for k in range(states.shape[1] if kind >= _BELIEF else 0):
                if kind == _BELIEF and states[step, k] == index:
                    signal += probabilities[step, k]
                elif kind == _STATE and probabilities[step, k] > highest:
                    signal, highest = float(states[step, k]), probabilities[step, k]
            lag, depth = settings[f, 3], min(settings[f, 3] + settings[f, 4], memory.shape[2])
            total = signal if is_start[token] else decays[token, f] * memory[slot, f, 0] + signal
            for age in range(depth - 1, 0, -1):
                memory[slot, f, age] = 0.0 if is_start[token] else memory[slot, f, age - 1]
            memory[slot, f, 0] = total % period if period else total
            for age in range(lag, depth):
                values[step, f] += memory[slot, f, age]
    return values


@jit
def _descend(nodes: Ints, thresholds: Floats, members: Bools, values: Floats) -> Ints:
    leaves = np.zeros(len(values), np.int64)
    for row in range(len(values) if len(nodes) else 0):
        node = 0
        while node >= 0:
            value = values[row, nodes[node, 0]]
            passes = value <= thresholds[node]
            if np.isnan(thresholds[node]):
                passes = 0 <= value < members.shape[1] and members[node, int(value)]
            node = nodes[node, 1] if passes else nodes[node, 2]
        leaves[row] = -1 - node
    return leaves


@jit
def _accumulate(hazards: Floats, memory: Floats, slots: Ints, taken: Ints, leaves: Ints) -> Floats:
    totals = np.empty((len(slots), memory.shape[1]))
    for step, slot in enumerate(slots):
        for action in range(memory.shape[1]):
            earlier = 0.0 if taken[step] < 0 or taken[step] == action else memory[slot, action]
            totals[step, action] = memory[slot, action] = earlier + hazards[leaves[step], action]
    return totals
