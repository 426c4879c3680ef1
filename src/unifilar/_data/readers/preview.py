"""How a file was read, to be checked before any run."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from unifilar._core import AmbiguousLogError, File, InputError, Record
from unifilar._data.episodes import Episodes
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.account import Column, account_of, columns_of
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.columns import holds_transitions
from unifilar._data.readers.files import as_log, naming, opened
from unifilar._data.readers.options import Reading
from unifilar._data.readers.registry import Format
from unifilar._data.readers.transitions import transitions_in
from unifilar._data.symbols import with_few_rewards
from unifilar._data.transitions import Transitions

_LISTED = 30
_FIRST_STEPS = 10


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
    gaps: int = Field(default=0, description="Places where a value or a row is missing.")
    numbers: int = Field(default=0, description="In each observation; a run learns their symbols.")
    environments: Names | None = Field(default=None, description="Of a transition table.")
    columns: list[Column] = Field(default=[])
    first_steps: list[Step] = Field(default=[])
    states: int | None = None
    discount: float | None = None
    notes: list[str] = Field(default=[], description="What was assumed, in plain words.")
    warnings: list[str] = Field(default=[], description="What may have been read wrongly.")
    ambiguity: str | None = Field(
        default=None,
        exclude_if=lambda cause: cause is None,
        description="Why nothing can be learned from it as it stands. A model can still label it.",
    )


def preview_upload(file: File, reading: Reading, inputs: File | None) -> Preview:
    """Preview a file, and accept an ambiguous log, since a model that labels it may settle that."""
    try:
        return preview_file(file, reading, inputs)
    except AmbiguousLogError as refusal:
        timing = "after" if reading.timing == "auto" else reading.timing
        try:
            found = preview_file(
                file, reading.model_copy(update={"timing": timing}).lenient(), inputs
            )
        except InputError:
            raise refusal from None
        warning = f"A model can label this log, but none can be learned from it yet: {refusal}."
        return found.model_copy(update={"ambiguity": str(refusal), "warnings": [warning]})


def preview_file(file: File, reading: Reading, inputs: File | None) -> Preview:
    with naming(file):
        kind, content = opened(file, reading, inputs)
        if isinstance(content, Model):
            return _of_model(kind, content)
        if isinstance(content, Cells) and holds_transitions(content.names, reading):
            return _of_transitions(transitions_in(content, reading))
        if reading.format == "transitions":
            raise InputError(f"its format is {kind}, and a transition table is needed")
        return _of_log(kind, as_log(content, reading))


def _of_log(kind: Format, recorded: RawEpisodes) -> Preview:
    """Raises ``InputError`` where the data is past a limit."""
    letters, levels = with_few_rewards(recorded.letters)
    log = Episodes.of(letters, recording=recorded.recording)
    account = account_of(recorded, log, len(levels))
    counts = dict(zip(log.alphabet, np.bincount(log.letters).tolist(), strict=True))
    actions: Counter[str | None] = Counter()
    symbols: Counter[str | None] = Counter()
    for letter, count in counts.items():
        actions[letter.action] += count
        symbols[letter.observation] += count
    return Preview(
        format=kind,
        actions=_names(actions),
        symbols=_names(symbols),
        episodes=log.count,
        steps=log.steps,
        endings=sum(count for letter, count in counts.items() if letter.ends),
        numbers=0 if recorded.vectors is None else recorded.vectors.shape[1],
        gaps=account.gaps,
        columns=account.columns,
        first_steps=_first_steps(replace(recorded, letters=recorded.letters[: _FIRST_STEPS + 1])),
        notes=account.notes,
        warnings=recorded.remarks.warnings,
    )


def _of_transitions(data: Transitions) -> Preview:
    if len(data.unreadable) == len(data.variables):
        raise InputError(next(iter(data.unreadable.values())))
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
        columns=columns_of(data.columns),
        notes=["It is a transition table, for finding causal features."],
        warnings=[
            f"{n!r} must be left out of the variables: {why}." for n, why in data.unreadable.items()
        ],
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
        episode += letter.opens and not letter.resumes
        seen = letter.observation
        if seen is not None and recorded.vectors is not None:
            vector = recorded.vectors[position]
            numbers = ", ".join(f"{x:.4g}" for x in vector[:4]) + ", ..." * (len(vector) > 4)
            seen = f"{seen} ({numbers})".strip()
        if letter.resumes:
            seen = f"(gap) {seen or ''}".strip()
        if seen is not None or not letter.opens:
            steps.append(
                Step(
                    episode=recorded.episode_name(episode)[:100],
                    action=letter.action[:100] if letter.action else None,
                    observation=seen and seen[:100],
                    reward=None if letter.opens else letter.reward,
                    terminated=letter.ends,
                )
            )
    return steps[:_FIRST_STEPS]
