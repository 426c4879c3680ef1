"""Labelling each row of a log with a model's state, and scoring the model's predictions."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl
from pydantic import Field

from unifilar._core import InputError, Ints, Record
from unifilar._data import (
    NO_ROW,
    RawEpisodes,
    SourceMap,
    Transducer,
    collect_notes,
    source_map_from_tokens,
)
from unifilar._machines.inference.step_scores import HARMLESS_FLAGS, SCORE_SCHEMA
from unifilar._machines.monitoring.slow_episodes import add_waits_to_labels
from unifilar._machines.monitoring.token_scores import score_tokens

ROW_ID_COLUMNS = "action_row", "observation_row", "score_row"
_MAX_UNSEEN_NAMES = 50
IS_UNEXPLAINED = pl.col("flag").is_not_null() & ~pl.col("flag").is_in(HARMLESS_FLAGS)
# This selects an assumed termination step that was ignored because its episode is unfinished.
_IS_IGNORED = pl.col("unfinished") & pl.col("observation").is_null()


class Score(Record):
    """How well a model predicts a log. Losses are mean surprises, in bits per step.

    For a generator of measurements they are minus log2 of densities, and so may be negative.
    """

    steps: int
    """The number of steps that were scored."""
    loss: float | None
    """The log loss. It is None if any step is unexplained, which makes the loss infinite."""
    explained_loss: float | None
    """The log loss over the steps that have positive probability. It is None if there are none."""
    smoothed_loss: float | None = None
    """The log loss after smoothing, which is finite. It is None if the log has no steps."""
    unexplained: int
    """The number of rows with a step, first observation or ending that the model cannot explain."""
    unseen: list[str]
    """The first 50 actions and observations that the model does not know."""
    unfinished: int = 0
    """The number of episodes that stop where they cannot end, and so count as still running."""
    notes: list[str] = Field(default=[])
    """The assumptions that were made in reading the log."""
    warnings: list[str] = Field(default=[])
    """The ways in which the log may have been read wrongly."""


def check_label_options(by: str, smooth: bool, beliefs: bool) -> None:
    """Raise `InputError` unless these options of `label` are valid together."""
    if by not in ("step", "episode"):
        raise InputError(f"The option 'by' must be 'step' or 'episode', not {by!r}.")
    for name, value in (("smooth", smooth), ("beliefs", beliefs)):
        if value not in (True, False):
            raise InputError(f"The option '{name}' must be True or False, not {value!r}.")
        if value and by == "episode":
            raise InputError(f"The option '{name}' applies to labels by step, not by episode.")


def score_log(model: Transducer, log: RawEpisodes) -> Score:
    """Return the model's losses on a log."""
    return _summarise_scores(log, score_source_tokens(model, log))


def label_log(
    model: Transducer, log: RawEpisodes, smooth: bool = False, beliefs: bool = False
) -> pl.DataFrame:
    """Return a label for each row or symbol of the log, in the log's own order."""
    tokens = score_source_tokens(model, log, smooth, beliefs)
    return add_waits_to_labels(model, log, _label_source_rows(log, tokens))


def label_and_score(
    model: Transducer, log: RawEpisodes, smooth: bool = False, beliefs: bool = False
) -> tuple[pl.DataFrame, Score]:
    """Return the results of `label_log` and `score_log`, from one pass over the log."""
    return label_scored_tokens(model, log, score_source_tokens(model, log, smooth, beliefs))


def label_scored_tokens(
    model: Transducer, log: RawEpisodes, tokens: pl.DataFrame
) -> tuple[pl.DataFrame, Score]:
    """Return the labels and the score of a log, given the frame from `score_source_tokens`."""
    labels = add_waits_to_labels(model, log, _label_source_rows(log, tokens))
    return labels, _summarise_scores(log, tokens)


def get_source_rows(log: RawEpisodes) -> SourceMap:
    """Return the map between the log's tokens and its rows. By default, each step is one row."""
    return log.source_map or source_map_from_tokens(log.tokens)


def score_source_tokens(
    model: Transducer, log: RawEpisodes, smooth: bool = False, beliefs: bool = False
) -> pl.DataFrame:
    """Return a frame with a row for each token, in the form that `join_labels` takes."""
    source = get_source_rows(log)
    frame = score_tokens(model, log, smooth=smooth, beliefs=beliefs).with_columns(
        action_row=pl.Series(source.action_rows, dtype=pl.Int64),
        observation_row=pl.Series(source.observation_rows, dtype=pl.Int64),
    )
    on_action_row = (pl.col("observation_row") == NO_ROW) | pl.col("blames_action")
    score_row = pl.when(on_action_row).then("action_row").otherwise("observation_row")
    return frame.with_columns(score_row=score_row)


def _summarise_scores(log: RawEpisodes, tokens: pl.DataFrame) -> Score:
    """Aggregate the frame from `score_source_tokens` into the score of the whole log."""
    steps = tokens.filter(~pl.col("is_start") & ~_IS_IGNORED)
    unexplained = tokens.filter(IS_UNEXPLAINED)
    surprises = steps["surprise"] if "surprise" in steps else -steps["probability"].log(2)
    bits = surprises.filter(surprises.is_finite()).to_list()
    # Adding 0.0 turns a loss of -0.0 into 0.0.
    explained_loss = math.fsum(bits) / len(bits) + 0.0 if bits else None
    name = pl.when(pl.col("flag") == "unseen action").then("action").otherwise("observation")
    unseen = unexplained.filter(pl.col("flag").str.starts_with("unseen")).select(name).to_series()
    return Score(
        steps=len(steps),
        loss=explained_loss if unexplained.is_empty() else None,
        explained_loss=explained_loss,
        smoothed_loss=math.fsum(steps["bits"]) / len(steps) if len(steps) else None,
        unexplained=unexplained["score_row"].n_unique(),
        unseen=unseen.drop_nulls().unique(maintain_order=True).to_list()[:_MAX_UNSEEN_NAMES],
        unfinished=int(tokens["unfinished"].sum()),
        notes=collect_notes(log),
        warnings=log.remarks.warnings,
    )


def _label_source_rows(log: RawEpisodes, tokens: pl.DataFrame) -> pl.DataFrame:
    """Turn the frame from `score_source_tokens` into one with a row for each row of the source."""
    source, no_text = get_source_rows(log), pl.lit(None, pl.String)
    episodes = pl.Series(source.row_episodes, dtype=pl.Int64).replace(NO_ROW, None)
    if log.episode_names is not None:
        episodes = pl.Series(log.episode_names, dtype=pl.String).gather(episodes)
    actions: pl.Series | pl.Expr = no_text
    if source.row_actions is not None and source.action_names is not None:
        actions = pl.Series(source.action_names, dtype=pl.String).gather(source.row_actions)
    rows = pl.DataFrame({"row_id": np.arange(len(source.row_numbers))}).with_columns(
        episode=episodes,
        raw_action=actions,
        row=pl.Series(source.row_numbers, dtype=pl.Int64),
        time=no_text if source.row_times is None else source.row_times,
    )
    return join_labels(rows, tokens).select(
        *("episode", "action", "observation", "reward", "state", "certainty", "probability"),
        *("surprise", "row", "time", "predicted", "ending", "flag"),
        *(name for name in list_extra_columns(tokens) if name != "surprise"),
    )


def join_labels(rows: pl.DataFrame, tokens: pl.DataFrame) -> pl.DataFrame:
    """Add the label columns to the rows of a file or a stream.

    Rows and tokens do not match one to one. A token's action and observation may be on different
    rows, and one row may hold several tokens, such as a last event and the termination after it.

    Args:
        rows: The rows, each with a unique "row_id" and the action that it holds, "raw_action".
        tokens: The tokens, with `SCORE_SCHEMA` and three row ids: "action_row" and
            "observation_row" hold those parts, and "score_row" gets the probability and the flag.
            They may have more columns. If "surprise" is one, it replaces minus log2 of the
            probability.
    """
    # Each row id becomes a position, which is len(rows) for an id that is not among the rows.
    ids, length = rows["row_id"].to_numpy(), len(rows)
    tokens = tokens.with_columns(
        pl.Series(name, _locate(ids, tokens[name].to_numpy())) for name in ROW_ID_COLUMNS
    )
    probability, flag = pl.col("probability"), pl.col("flag")
    is_bare = pl.col("action").is_null() & pl.col("observation").is_null()
    is_termination_step = pl.col("terminated") & is_bare
    # A first observation's probability counts only if it has a row of its own, or is impossible.
    is_start, row = tokens["is_start"].to_numpy(), tokens["score_row"].to_numpy()
    is_counted = ~pl.col("is_start") | IS_UNEXPLAINED | pl.Series(~np.isin(row, row[~is_start]))
    # An episode that cannot end where it stops must not make its last event look impossible.
    is_shared = pl.Series(np.bincount(row)[row] > 1)
    is_counted &= ~_IS_IGNORED & ~(is_termination_step & probability.eq_missing(0) & is_shared)
    counted = tokens.filter(is_counted)
    factors = counted.filter(probability.is_not_null())
    flagged = tokens.filter(flag.is_not_null())
    flagged = flagged.sort(~IS_UNEXPLAINED, ~pl.col("unfinished"), maintain_order=True)
    steps, endings = tokens.filter(~pl.col("is_start")), tokens.filter(is_termination_step)
    extras = [name for name in list_extra_columns(tokens) if name not in ("surprise", "tail")]
    observation_columns = pl.col("observation", "state", "certainty", "predicted", *extras)
    parts = [
        _group_by_row(steps, "action_row", pl.col("action", "reward"), pl.Expr.first),
        _group_by_row(tokens, "observation_row", observation_columns, pl.Expr.last),
        _group_by_row(factors, "score_row", probability, pl.Expr.product),
        _group_by_row(flagged, "score_row", flag, pl.Expr.first),
        _group_by_row(endings, "score_row", probability.alias("ending"), pl.Expr.first),
    ]
    derived = [pl.col("action").fill_null(pl.col("raw_action"))]
    if "surprise" in tokens.columns:
        scored = counted.filter(pl.col("surprise").is_not_null())
        parts.append(_group_by_row(scored, "score_row", pl.col("surprise"), pl.Expr.sum))
        parts.append(_group_by_row(scored, "score_row", pl.col("tail"), pl.Expr.min))
        derived.append(pl.col("observation").replace("", None))
    else:
        derived.append(probability.log(2).abs().alias("surprise"))
    for part in parts:
        # A row that has no token of this kind gets the null row at the end.
        positions = np.full(length + 1, len(part))
        positions[part["row_id"].to_numpy()] = np.arange(len(part))
        rows = rows.hstack(pl.concat([part, part.clear(1)]).drop("row_id")[positions[:-1]])
    return rows.with_columns(derived)


def list_extra_columns(tokens: pl.DataFrame) -> list[str]:
    """Return the columns of scored tokens that only some labels have, such as the beliefs."""
    return [x for x in tokens.columns if x not in SCORE_SCHEMA and x not in ROW_ID_COLUMNS]


def _locate(ids: Ints, wanted: Ints) -> Ints:
    """Return the position of each wanted id among distinct ids, or their number if it is absent."""
    order = np.append(np.argsort(ids, kind="stable"), len(ids))
    positions = order[np.searchsorted(ids[order[:-1]], wanted)]
    return np.where(np.append(ids, 0)[positions] == wanted, positions, len(ids))


def _group_by_row(
    tokens: pl.DataFrame, key: str, columns: pl.Expr, combine: Callable[[pl.Expr], pl.Expr]
) -> pl.DataFrame:
    """Return the columns for each row id. Most rows have one token, and need no slow grouping."""
    tokens = tokens.select(pl.col(key).alias("row_id"), columns)
    ids = tokens["row_id"].to_numpy()
    is_shared = pl.Series(np.bincount(ids)[ids] > 1)
    groups = tokens.filter(is_shared).group_by("row_id").agg(combine(pl.exclude("row_id")))
    return pl.concat([tokens.filter(~is_shared), groups])
