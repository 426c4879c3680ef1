"""The steps of one episode of a log, as a model read them.

A step is not a row. Its action and its observation may be on different rows, and an episode's start
and its ending may have no row of their own.
"""

from typing import Any

import polars as pl

from unifilar._core import Record
from unifilar._data import NO_ROW, RawEpisodes, Transducer
from unifilar._inspection.log_review import CONTEXT_ROWS, check_row_index, label_with_positions
from unifilar._machines import IS_UNEXPLAINED, get_cached_filter, score_source_tokens

_MAX_EXPECTED_OUTCOMES = 3


class ExpectedOutcome(Record):
    """An outcome that the model predicted for a step."""

    observation: str | None
    reward: float | None
    ends: bool
    probability: float | None
    """This and `reward` are null if the state before the step was not certain."""


class LogStep(Record):
    """One step of a log, or the start of an episode."""

    row: int | None
    """The number in the source file of the row that is scored for this step, if there is one."""
    position: int | None
    """The place of the symbol within that row, from 1, if the row holds several."""
    time: str | None
    is_start: bool
    """Whether this begins the episode, or resumes it after a gap."""
    action: str | None
    observation: str | None
    reward: float
    terminated: bool
    state: int | None
    """The likeliest state after the step. After an impossible step it is a guess."""
    certainty: float | None
    probability: float | None
    tail: float | None = None
    """Only a generator of measurements gives this, in place of `probability`."""
    flag: str | None
    impossible: bool
    """Whether the model cannot explain the step."""
    expected: list[ExpectedOutcome]
    """Up to three of the likeliest outcomes, given the earlier steps and this step's action."""


class LogSteps(Record):
    """The steps of an episode around one row."""

    episode: str | None
    steps: list[LogStep]
    chosen: int
    """The index of the row's own step. If it has several, this is the most surprising one."""


def get_surrounding_steps(model: Transducer, log: RawEpisodes, at: int) -> LogSteps:
    """Return the steps of the same episode around row `at`, in chronological order.

    Raises:
        InputError: If there is no such row.
    """
    tokens = score_source_tokens(model, log)
    rows, _ = label_with_positions(model, log, tokens)
    check_row_index(rows, at)
    episode, begins = rows["episode"][at], [token.begins_episode for token in log.tokens]
    tokens = tokens.with_row_index("index").with_columns(
        episode=pl.Series(begins).cum_sum(), impossible=IS_UNEXPLAINED
    )
    is_scored = pl.col("score_row") == at
    touching = tokens.filter((pl.col("action_row") == at) | (pl.col("observation_row") == at))
    if touching.is_empty():
        # The reader left this row out of every episode.
        return LogSteps(episode=episode, steps=[], chosen=0)
    ranked = touching.sort(is_scored, "impossible", "bits", descending=True, maintain_order=True)
    centre = ranked["index"][0]
    # The window begins one token early, since each prediction rests on the state before it.
    first = centre - CONTEXT_ROWS
    window = tokens.filter(
        pl.col("episode") == ranked["episode"][0],
        pl.col("index").is_between(first - 1, centre + CONTEXT_ROWS),
    ).to_dicts()
    steps, chosen = list[LogStep](), 0
    for before, token in zip([None, *window], window, strict=False):
        if token["unfinished"] and token["observation"] is None and steps:
            # The ending was only assumed, and the model has ignored it.
            steps[-1] = steps[-1].model_copy(update={"flag": steps[-1].flag or "unfinished"})
        elif token["index"] >= first:
            steps.append(_make_step(model, rows, token, before))
        chosen = len(steps) - 1 if token["index"] == centre else chosen
    return LogSteps(episode=episode, steps=steps, chosen=chosen)


def _make_step(
    model: Transducer, rows: pl.DataFrame, token: dict[str, Any], before: dict[str, Any] | None
) -> LogStep:
    row = {} if token["score_row"] == NO_ROW else rows.row(token["score_row"], named=True)
    # A wait belongs to the row of its event, and not to the ending that may share that row.
    is_slow = row.get("flag") == "slow" and token["observation"] is not None
    shared = "is_start", "action", "reward", "state", "certainty", "probability", "impossible"
    return LogStep(
        **{name: token[name] for name in shared},
        row=row.get("row"),
        position=row.get("position"),
        time=row.get("time"),
        observation=token["observation"] or None,
        terminated=token["terminated"] and not token["unfinished"],
        tail=token.get("tail"),
        flag="slow" if is_slow else token["flag"],
        expected=_list_expected(model, token, before),
    )


def _list_expected(
    model: Transducer, token: dict[str, Any], before: dict[str, Any] | None
) -> list[ExpectedOutcome]:
    """Return the likeliest outcomes, or only the likeliest symbol if the state was uncertain."""
    if model.emissions is None and before and before["certainty"] == 1 and not token["is_start"]:
        outcomes = get_cached_filter(model).predict({before["state"]: 1.0}, token["action"])
        ranked = sorted(outcomes.items(), key=lambda item: -item[1])[:_MAX_EXPECTED_OUTCOMES]
        return [
            ExpectedOutcome(observation=observation, reward=reward, ends=ends, probability=p)
            for (observation, reward, ends), p in ranked
            if p > 0
        ]
    if not (symbol := token["predicted"]):
        return []
    return [ExpectedOutcome(observation=symbol, reward=None, ends=False, probability=None)]
