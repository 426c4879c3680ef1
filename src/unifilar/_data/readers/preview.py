"""How a file was read, to be checked before any run."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from pydantic import Field

from unifilar._core import File, Record
from unifilar._data.episodes import Episodes
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.files import Read, read_file
from unifilar._data.readers.options import Reading
from unifilar._data.readers.registry import Format
from unifilar._data.readers.transitions import holds_transitions, read_transitions
from unifilar._data.symbols import with_few_rewards
from unifilar._data.transitions import Transitions

_LISTED = 30
_FIRST_STEPS = 10


class Column(Record):
    name: str
    role: str | None = Field(description="Null if it is not used.")


class Names(Record):
    count: int
    commonest: list[str] = Field(description=f"At most {_LISTED}.")


class Step(Record):
    episode: str
    action: str | None
    observation: str | None
    reward: float | None = Field(description="Null at an episode's first observation.")
    terminated: bool


class Preview(Record):
    """A log has episodes and steps. A model has states, and is simulated by each run."""

    version: Literal[1] = 1
    format: Format
    actions: Names
    symbols: Names
    episodes: int | None = None
    steps: int | None = None
    endings: int | None = Field(default=None, description="Episodes that were not cut off.")
    numbers: int = Field(default=0, description="In each observation; a run learns their symbols.")
    environments: Names | None = Field(default=None, description="Of a transition table.")
    columns: list[Column] = Field(default=[])
    first_steps: list[Step] = Field(default=[])
    states: int | None = None
    discount: float | None = None
    notes: list[str] = Field(default=[], description="What was assumed, in plain words.")


def preview_file(file: File, reading: Reading, inputs: File | None) -> Preview:
    if inputs is None and holds_transitions(file, reading):
        return _of_transitions(read_transitions(file, reading))
    return preview_of(read_file(file, reading, inputs))


def preview_of(read: Read) -> Preview:
    """Raises ``InputError`` where the data is past a limit."""
    if isinstance(read.source, Model):
        return _of_model(read.format, read.source)
    recorded = read.source
    letters, levels = with_few_rewards(recorded.letters)
    log = Episodes.of(letters, recording=recorded.recording)
    counts = Counter(log)
    actions: Counter[str | None] = Counter()
    symbols: Counter[str | None] = Counter()
    for letter, count in counts.items():
        actions[letter.action] += count
        symbols[letter.observation] += count
    return Preview(
        format=read.format,
        actions=_names(actions),
        symbols=_names(symbols),
        episodes=log.count,
        steps=log.steps,
        endings=sum(count for letter, count in counts.items() if letter.ends),
        numbers=0 if recorded.vectors is None else recorded.vectors.shape[1],
        columns=[Column(name=name, role=role) for name, role in recorded.columns.items()][:200],
        first_steps=_first_steps(replace(recorded, letters=recorded.letters[: _FIRST_STEPS + 1])),
        notes=_notes(recorded, log, len(levels)),
    )


def _of_transitions(data: Transitions) -> Preview:
    counts = data.counts()
    actions = zip(data.action_names, counts.sum(axis=1), strict=True)
    environments = zip(data.environment_names, counts.sum(axis=0), strict=True)
    return Preview(
        format="transitions",
        actions=_names(Counter(dict(actions))),
        symbols=_names(Counter()),
        steps=len(data.rewards),
        numbers=len(data.variables),
        environments=_names(Counter(dict(environments))),
        columns=[Column(name=name, role=role) for name, role in data.columns.items()][:200],
        notes=["It is a transition table, for finding causal features."],
    )


def _of_model(kind: Format, model: Model) -> Preview:
    seen = Counter(outcome.observation for row in model.rows.values() for outcome in row)
    return Preview(
        format=kind,
        actions=_names(Counter(model.actions)),
        symbols=_names(seen),
        states=model.states,
        discount=model.discount,
        notes=["A run simulates this model, and learns from the episodes alone."],
    )


def _names(counts: Counter[str | None]) -> Names:
    names = [name for name, _ in counts.most_common() if name]
    return Names(count=len(names), commonest=[name[:100] for name in names[:_LISTED]])


def _first_steps(recorded: RawEpisodes) -> list[Step]:
    steps, episode = [], -1
    for position, letter in enumerate(recorded.letters):
        episode += letter.opens
        seen = letter.observation
        if seen is not None and recorded.vectors is not None:
            vector = recorded.vectors[position]
            numbers = ", ".join(f"{x:.4g}" for x in vector[:4]) + ", ..." * (len(vector) > 4)
            seen = f"{seen} ({numbers})".strip()
        if seen is not None or not letter.opens:
            steps.append(
                Step(
                    episode=recorded.episode_name(episode)[:100],
                    action=letter.action and letter.action[:100],
                    observation=seen and seen[:100],
                    reward=None if letter.opens else letter.reward,
                    terminated=letter.ends,
                )
            )
    return steps[:_FIRST_STEPS]


def _notes(recorded: RawEpisodes, log: Episodes, reward_levels: int) -> list[str]:
    notes = list(recorded.notes)
    if log.recording:
        notes.append(
            "It is read as a process that was already running, so the machine will hold its "
            "recurrent states only. If not, set starts to 'fresh'."
        )
    unopened = all(letter.observation is None for letter in log.alphabet if letter.opens)
    if unopened and "action" in recorded.columns.values():
        notes.append(
            "No episode has a first observation, and each observation is taken to follow its "
            "row's action. If it came before, set timing to 'before'."
        )
    if recorded.vectors is not None and recorded.parts:
        notes.append(
            f"Taken as measurements: {', '.join(recorded.parts[:10])}. If they are names, set "
            "treat_as to 'symbols'."
        )
    if reward_levels:
        notes.append(f"The rewards take many values, and will be rounded to {reward_levels}.")
    return notes
