"""A summary of how a file was read, which a user can check before any run."""

from collections import Counter
from typing import Literal

import numpy as np
from pydantic import Field

from unifilar._core import AmbiguousLogError, InputError, InputFile, Record
from unifilar._data.episodes import Episodes
from unifilar._data.pomdp import TabularPomdp
from unifilar._data.raw_episodes import RawEpisodes
from unifilar._data.readers.files import (
    ParsedFile,
    convert_to_log,
    parse_file,
    prefix_errors_with_name,
)
from unifilar._data.readers.options import ReadingOptions
from unifilar._data.readers.registry import Format
from unifilar._data.readers.report import ColumnRole, build_reading_report, list_column_roles
from unifilar._data.readers.tables.columns import is_transition_table
from unifilar._data.readers.text_table import TextTable
from unifilar._data.readers.transition_table import parse_transition_table
from unifilar._data.symbolisation.symbol_learning import quantise_rewards
from unifilar._data.symbolisation.symboliser import append_inputs
from unifilar._data.transition_dataset import TransitionDataset

_MAX_NAMES, _MAX_STEPS = 30, 10


class NameSummary(Record):
    """The distinct actions, symbols or environments of a file."""

    count: int
    """There are this many distinct names."""
    commonest: list[str]
    """These are the most frequent names, up to 30 of them."""


class PreviewStep(Record):
    """One of the first steps of a log, as it was read."""

    episode: str
    action: str | None
    observation: str | None
    reward: float | None
    """This is null at an episode's first observation, and after a gap."""
    terminated: bool


class Preview(Record):
    """How a file was read. A log has episodes and steps, and a model has states."""

    version: Literal[1] = 1
    format: Format
    actions: NameSummary
    symbols: NameSummary
    episodes: int | None = None
    steps: int | None = None
    endings: int | None = None
    """This many episodes terminated. The others were truncated."""
    gaps: int = 0
    """A value or a row is missing in this many places."""
    numbers: int = 0
    """Each observation holds this many measurements, from which a run learns symbols."""
    environments: NameSummary | None = None
    """Only a transition table has environments."""
    columns: list[ColumnRole] = Field(default=[])
    first_steps: list[PreviewStep] = Field(default=[])
    states: int | None = None
    discount: float | None = None
    notes: list[str] = Field(default=[])
    """These say what was assumed in reading the file."""
    warnings: list[str] = Field(default=[])
    """These say what may have been read wrongly."""
    ambiguity: str | None = Field(default=None, exclude_if=lambda reason: reason is None)
    """This says why no model can be learned from the log yet. An existing one can label it."""


def preview_upload(
    file: InputFile,
    options: ReadingOptions,
    inputs: InputFile | None,
    parsed: ParsedFile | None = None,
) -> Preview:
    """Preview a file, and accept an ambiguous log, since a model that labels it may settle that."""
    try:
        return preview_file(file, options, inputs, parsed)
    except AmbiguousLogError as error:
        timing = "after" if options.timing == "auto" else options.timing
        lenient = options.model_copy(update={"timing": timing}).lenient()
        try:
            preview = preview_file(file, lenient, inputs)
        except InputError:
            raise error from None
        warning = f"A model can label this log, but none can be learned from it yet. {error}"
        return preview.model_copy(update={"ambiguity": str(error), "warnings": [warning]})


def preview_file(
    file: InputFile,
    options: ReadingOptions,
    inputs: InputFile | None,
    parsed: ParsedFile | None = None,
) -> Preview:
    """Read a log, a model or a transition table, and summarise it.

    A caller that has already parsed the file with these options passes the result as `parsed`.

    Raises:
        InputError: If the file cannot be read, is ambiguous, or is past a limit.
    """
    with prefix_errors_with_name(file):
        file_format, content = parsed or parse_file(file, options, inputs)
        if isinstance(content, TabularPomdp):
            return _preview_model(file_format, content)
        if isinstance(content, TextTable) and is_transition_table(content.names, options):
            return _preview_transitions(parse_transition_table(content, options))
        if options.format == "transitions":
            raise InputError(f"The format is {file_format}, and a transition table is needed.")
        return _preview_log(file_format, convert_to_log(content, options))


def _preview_log(file_format: Format, raw: RawEpisodes) -> Preview:
    """Summarise a log. Its tokens are indexed as a run would index them, to check the limits."""
    tokens, reward_levels = quantise_rewards(raw.tokens)
    episodes = Episodes.from_tokens(tokens, starts_midway=raw.starts_midway)
    report = build_reading_report(raw, episodes, len(reward_levels))
    counts = dict(zip(episodes.alphabet, np.bincount(episodes.tokens).tolist(), strict=True))
    actions, symbols = Counter[str | None](), Counter[str | None]()
    for token, count in counts.items():
        actions[token.action] += count
        symbols[token.observation] += count
    return Preview(
        format=file_format,
        actions=_summarise_names(actions),
        symbols=_summarise_names(symbols),
        episodes=episodes.num_episodes,
        steps=episodes.num_steps,
        endings=sum(count for token, count in counts.items() if token.terminated),
        numbers=0 if raw.vectors is None else raw.vectors.shape[1],
        gaps=report.gaps,
        columns=report.columns,
        first_steps=_list_first_steps(raw),
        notes=report.notes,
        warnings=raw.remarks.warnings,
    )


def _preview_transitions(data: TransitionDataset) -> Preview:
    """Summarise a transition table, or raise `InputError` if none of its variables is numeric."""
    if len(data.unreadable) == len(data.variable_names):
        raise InputError(next(iter(data.unreadable.values())))
    counts = data.count_rows()
    actions = dict(zip(data.action_names, counts.sum(axis=1), strict=True))
    environments = zip(data.environment_names, counts.sum(axis=0), strict=True)
    return Preview(
        format="transitions",
        actions=_summarise_names(Counter(actions)),
        symbols=_summarise_names(Counter()),
        steps=len(data.rewards),
        numbers=len(data.variable_names),
        environments=_summarise_names(Counter(dict(environments))),
        columns=list_column_roles(data.column_roles),
        notes=["The file is a transition table, for finding causal features."],
        warnings=[
            f"{k!r} must be left out of the variables. {v}" for k, v in data.unreadable.items()
        ],
    )


def _preview_model(file_format: Format, model: TabularPomdp) -> Preview:
    """Summarise a model by its actions, its observations and its number of states."""
    observations = Counter(x.observation for row in model.successors.values() for x in row)
    return Preview(
        format=file_format,
        actions=_summarise_names(Counter(model.actions)),
        symbols=_summarise_names(observations),
        states=model.num_states,
        discount=model.discount,
        notes=["A run simulates this model, and learns from the episodes alone."],
    )


def _summarise_names(counts: Counter[str | None]) -> NameSummary:
    """Count the names that are not empty, and list the most frequent, cut to 100 characters."""
    names = [name for name, _ in counts.most_common() if name]
    return NameSummary(count=len(names), commonest=[name[:100] for name in names[:_MAX_NAMES]])


def _list_first_steps(raw: RawEpisodes) -> list[PreviewStep]:
    """Return the log's first steps, with measurements and gaps written into the observations."""
    steps, episode = [], -1
    for position, token in enumerate(raw.tokens[: _MAX_STEPS + 1]):
        episode += token.begins_episode
        text = token.observation
        if text is not None and raw.vectors is not None:
            vector = raw.vectors[position]
            numbers = ", ".join("missing" if np.isnan(x) else f"{x:.4g}" for x in vector[:4])
            numbers += ", ..." * (len(vector) > 4)
            text = f"{text} ({numbers})".strip()
        action = token.action
        if raw.inputs is not None and not token.is_start:
            pairs = zip(raw.input_names, raw.inputs[position], strict=True)
            action = append_inputs(action, [f"{name}={x:.4g}" for name, x in pairs])
        if token.is_gap:
            text = f"(gap) {text or ''}".strip()
        if text is not None or not token.is_start:
            step = PreviewStep(
                episode=raw.episode_name(episode)[:100],
                action=action[:100] if action else None,
                observation=text and text[:100],
                reward=None if token.is_start else token.reward,
                terminated=token.terminated,
            )
            steps.append(step)
    return steps[:_MAX_STEPS]
