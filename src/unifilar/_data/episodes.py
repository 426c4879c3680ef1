"""Episodes as flat arrays: all that a learner is allowed to see."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from unifilar._core import Bools, InputError, Ints, counted, limits
from unifilar._data.transducer import Symbol, Transition

# So few episodes say nothing about how one starts, so long ones are read as recordings.
_FEW_EPISODES = 10
_LONG_EPISODE = 200
# As an opening's action: the episode goes on after a gap, in a state that is not known.
AFTER_GAP = ""
# The observation that stands for all the rarest ones, and the share of a log that it may take.
POOLED, _MOST_POOLED = "(rare)", 0.5


class Letter(NamedTuple):
    """One entry of a log: an action and what followed it, or the opening of an episode."""

    action: str | None
    observation: str | None
    reward: float = 0.0
    ends: bool = False
    opens: bool = False

    @property
    def symbol(self) -> Symbol:
        return self.observation, self.reward, self.ends

    @property
    def resumes(self) -> bool:
        return self.opens and self.action == AFTER_GAP


def opening(observation: str | None) -> Letter:
    return Letter(None, observation, opens=True)


def gap(observation: str | None = None) -> Letter:
    """With what was seen just after it, if that is known."""
    return Letter(AFTER_GAP, observation, opens=True)


@dataclass(frozen=True)
class Episodes:
    """Episodes laid end to end, each behind an opening letter.

    An episode whose last letter does not end it was cut off. In a ``recording`` each episode is a
    stretch of a process that was already running, so it opens in an unknown state. So does the
    piece of an episode that follows a gap.
    """

    alphabet: tuple[Letter, ...]
    letters: Ints
    recording: bool

    @classmethod
    def of(cls, entries: Sequence[Letter], *, recording: bool | None = None) -> Self:
        """Index the entries. By default, a single episode or a few long ones are a recording."""
        alphabet = sorted(set(entries), key=_alphabetical)
        if len(alphabet) > limits.MAX_ALPHABET:
            rare_observations(Counter(entries))
        index = {letter: number for number, letter in enumerate(alphabet)}
        letters = np.fromiter(map(index.__getitem__, entries), np.int32, len(entries))
        episodes = cls(tuple(alphabet), letters, recording=False)
        check_steps(episodes.steps)
        if recording is None:
            long = _are_few_and_long(episodes.count, episodes.steps)
            endless = not any(letter.ends for letter in alphabet)
            recording = endless and (episodes.count == 1 or long)
        return replace(episodes, recording=recording)

    def __len__(self) -> int:
        return len(self.letters)

    def __iter__(self) -> Iterator[Letter]:
        return map(self.alphabet.__getitem__, self.letters.tolist())

    @cached_property
    def opens(self) -> Bools:
        """For each position, whether it opens an episode or a piece of one, and so is no step."""
        return np.array([letter.opens for letter in self.alphabet], bool)[self.letters]

    @cached_property
    def gaps(self) -> Bools:
        return np.array([letter.resumes for letter in self.alphabet], bool)[self.letters]

    @cached_property
    def bounds(self) -> Ints:
        """Episode ``i`` lies at ``bounds[i]:bounds[i + 1]``."""
        return np.append(np.flatnonzero(self.opens & ~self.gaps), len(self))

    @cached_property
    def action_numbers(self) -> Ints:
        """For each letter of the alphabet. Those with the same action share a number."""
        return np.unique([repr((x.opens, x.action)) for x in self.alphabet], return_inverse=True)[1]

    @cached_property
    def observation_numbers(self) -> Ints:
        """Likewise."""
        return np.unique([repr(x.observation) for x in self.alphabet], return_inverse=True)[1]

    @property
    def count(self) -> int:
        return len(self.bounds) - 1

    @property
    def steps(self) -> int:
        return len(self) - int(np.count_nonzero(self.opens))

    def select(self, kept: Bools) -> Self:
        """The positions that are kept, which must be the beginnings of episodes."""
        return replace(self, letters=self.letters[kept])

    def hold_out(self, share: float, rng: np.random.Generator) -> Bools:
        """Choose positions to keep from the learner: whole episodes, or the tails of a few."""
        lengths = np.diff(self.bounds)
        if self.count > _FEW_EPISODES:
            chosen = rng.permutation(self.count) < max(1, round(share * self.count))
            return np.repeat(chosen, lengths)
        first_held = self.bounds[1:] - np.ceil(share * (lengths - 1))
        return np.arange(len(self)) >= np.repeat(first_held, lengths)


def are_recordings(letters: Sequence[Letter]) -> bool:
    """Whether these are a few long episodes with no ending."""
    counts = Counter(letters)
    episodes = sum(count for x, count in counts.items() if x.opens and not x.resumes)
    return _are_few_and_long(episodes, len(letters) - episodes) and not any(x.ends for x in counts)


def _are_few_and_long(episodes: int, steps: int) -> bool:
    return episodes <= _FEW_EPISODES and steps >= _LONG_EPISODE * episodes


def check_steps(steps: int, unit: str = "steps") -> None:
    if steps > limits.MAX_STEPS:
        raise InputError(f"there are {steps:,} {unit}; the limit is {limits.MAX_STEPS:,}")


def check_observed(numbers: int) -> None:
    if numbers > limits.MAX_OBSERVED_NUMBERS:
        raise InputError(
            f"the observations come to {numbers:,} numbers; the limit is "
            f"{limits.MAX_OBSERVED_NUMBERS:,}. Use fewer steps, or smaller observations"
        )


def _alphabetical(letter: Letter) -> tuple[bool, bool, str, str, float, bool]:
    """Openings first, then by action, so that the letters of one action lie together."""
    action, observation = letter.action or "", letter.observation or ""
    return not letter.opens, letter.resumes, action, observation, letter.reward, letter.ends


def rare_observations(counts: Counter[Letter]) -> list[str]:
    """Return the observations to pool, so that the alphabet keeps within its limit.

    Raises:
        InputError: Those observations would make up most of the log.
    """
    uses, letters = Counter[str | None](), Counter[str | None]()
    for letter, count in counts.items():
        uses[letter.observation] += count
        letters[letter.observation] += 1
    # Room is kept for the pooled observation after every action, reward and ending.
    room = limits.MAX_ALPHABET - len({letter._replace(observation=None) for letter in counts})
    room -= letters[None]
    rare = []
    for name in sorted(filter(None, uses), key=lambda name: (-uses[name], name)):
        if (room := room - letters[name]) < 0:
            rare.append(name)
    if not rare or sum(map(uses.__getitem__, rare)) > _MOST_POOLED * counts.total():
        actions, names, rewards = map(set, list(zip(*counts, strict=True))[:3])
        raise InputError(
            f"there are {len(counts):,} different combinations of action, observation and reward, "
            f"and the limit is {limits.MAX_ALPHABET:,}. Pooling the rare observations would not "
            f"leave enough, since there are {counted(len(actions - {None, AFTER_GAP}), 'action')}, "
            f"{counted(len(names - {None}), 'observation')} and {counted(len(rewards), 'reward')}. "
            "Group the values of the largest of those; or, if the observations are measurements, "
            "set treat_as to 'numbers'"
        )
    return rare


def transition_of(
    source: int, letter: Letter, target: int, probability: float, count: int
) -> Transition:
    """Return the transition that emits a letter. It has no target if the letter ends an episode."""
    return Transition(
        source=source,
        action=letter.action,
        observation=letter.observation,
        reward=letter.reward,
        target=None if letter.ends else target,
        probability=probability,
        count=count,
    )
