"""Finding where a log surprises a model: over time, by episode, and row by row."""

import numpy as np
import polars as pl

from unifilar._core import InputError, Record
from unifilar._data import NO_ROW, RawEpisodes, Transducer
from unifilar._machines import (
    IMPOSSIBLE_BITS,
    IS_UNEXPLAINED,
    Score,
    get_source_rows,
    label_episodes,
    label_scored_tokens,
    score_source_tokens,
)

_MAX_SEGMENTS, CONTEXT_ROWS = 400, 100


class LabelledRow(Record):
    """One row of a log. Its fields mean the same as the columns of `Machine.label`."""

    at: int
    """The index of the row among the labels, from 0."""
    episode: str | None
    row: int
    """The number of the row in the source file."""
    position: int | None = None
    """The place of the symbol within that row, from 1, if the row holds several."""
    time: str | None
    action: str | None
    observation: str | None
    reward: float | None
    state: int | None
    certainty: float | None
    probability: float | None
    flag: str | None
    tail: float | None = None
    """Only a generator of measurements gives this, in place of `probability`."""


class LogSegment(Record):
    """The surprise over a range of consecutive rows."""

    mean_bits: float
    """The mean surprise of the rows. An unexplained row counts as 20 bits, and a slow one adds
    the surprise at its wait."""
    worst_bits: float
    """The highest surprise of any row."""
    worst: LabelledRow
    """The row with the highest surprise."""


class ScoredEpisode(Record):
    """The verdict on one episode."""

    steps: int
    oddness: float
    """The anomaly score: the maximum over the steps t of the surprise at t minus log2 t."""
    anomalous: bool
    unfinished: bool
    worst: LabelledRow
    """The row with the highest surprise."""


class LogReview(Record):
    """An overview of how well a model explains a log."""

    score: Score
    false_alarms: float
    """The fraction of normal episodes that may be called anomalous."""
    episodes: int
    anomalous: int
    """The number of anomalous episodes."""
    unfinished: int
    """The number of episodes that have not ended, which does not make them anomalous."""
    stretches: list[LogSegment]
    """At most 400 segments of about equal length, which cover the log."""
    oddest: list[ScoredEpisode]
    """The episodes with the highest anomaly scores, among those that match the search."""
    matches: int
    """The number of scored episodes that match the search."""
    unexplained: list[LabelledRow]
    """The first rows that the model cannot explain."""


def review_log(
    model: Transducer, log: RawEpisodes, false_alarms: float, search: str = "", limit: int = 10
) -> LogReview:
    """Label a log, and return its score with its most surprising segments, episodes and rows.

    It lists up to `limit` unexplained rows, and as many of the episodes whose names contain
    `search`, in any case.
    """
    # The verdicts come first, so that any warning about the threshold is part of the score.
    verdicts = label_episodes(model, log, false_alarms).with_row_index("episode_index")
    rows, score = label_with_positions(model, log, score_source_tokens(model, log))
    scored = rows.filter(pl.col("bits").is_not_null())
    worst = pl.col("at").sort_by("bits", descending=True, maintain_order=True).first()
    segment = (pl.int_range(pl.len()) * _MAX_SEGMENTS // pl.len()).alias("segment")
    summaries = {"mean_bits": pl.col("bits").mean(), "worst_bits": pl.col("bits").max()}
    segments = scored.group_by(segment, maintain_order=True).agg(worst, **summaries)
    worst_rows = scored.group_by("episode_index").agg(worst)
    episodes = verdicts.join(worst_rows, "episode_index", maintain_order="left")
    name = pl.col("episode").cast(pl.String).str.to_lowercase()
    matches = episodes.filter(name.str.contains(search.lower(), literal=True))
    episodes = matches.sort("oddness", descending=True, maintain_order=True).head(limit)

    def get_row(index: int) -> LabelledRow:
        return LabelledRow(**rows.row(index, named=True))

    return LogReview(
        score=score,
        false_alarms=false_alarms,
        episodes=len(verdicts),
        anomalous=int(verdicts["anomalous"].sum()),
        unfinished=int(verdicts["unfinished"].sum()),
        stretches=[LogSegment(**row, worst=get_row(row["at"])) for row in segments.to_dicts()],
        oddest=[ScoredEpisode(**row, worst=get_row(row["at"])) for row in episodes.to_dicts()],
        matches=len(matches),
        unexplained=list(map(get_row, rows.filter(IS_UNEXPLAINED)["at"].head(limit))),
    )


def get_surrounding_rows(model: Transducer, log: RawEpisodes, at: int) -> list[LabelledRow]:
    """Return the labelled rows of the same episode around row `at`, in chronological order."""
    rows, _ = label_with_positions(model, log, score_source_tokens(model, log))
    check_row_index(rows, at)
    episode = rows.filter(pl.col("episode_index") == rows["episode_index"][at]).sort("order", "at")
    centre = (episode["at"] == at).arg_true()[0]
    window = episode[max(0, centre - CONTEXT_ROWS) : centre + CONTEXT_ROWS + 1]
    return [LabelledRow(**row) for row in window.to_dicts()]


def check_row_index(rows: pl.DataFrame, at: int) -> None:
    """Raise `InputError` unless the labels have a row with this index."""
    if not 0 <= at < len(rows):
        raise InputError(f"The log's labels run from 0 to {len(rows) - 1}, not to {at}.")


def label_with_positions(
    model: Transducer, log: RawEpisodes, tokens: pl.DataFrame
) -> tuple[pl.DataFrame, Score]:
    """Return the labels and the score of a log's scored tokens, with five more columns.

    These are the row's index ("at"), its "episode_index", its "position" in a line of several
    symbols, a key that sorts rows chronologically ("order"), and its capped surprise ("bits").
    """
    labels, score = label_scored_tokens(model, log, tokens)
    source, order = get_source_rows(log), np.full(len(labels), np.inf)
    # An action comes just before the observation of the same token.
    for rows, offset in ((source.action_rows, 0.5), (source.observation_rows, 0)):
        order[rows[rows != NO_ROW]] = np.flatnonzero(rows != NO_ROW) - offset
    bits = pl.col("surprise")
    if model.emissions is not None:
        # A density depends on the units, so the review shows what the alarms rest on.
        is_faulty = pl.col("flag").is_in(["stuck", "shifted"])
        bits = pl.when(is_faulty).then(IMPOSSIBLE_BITS).otherwise(pl.col("tail").log(2).abs())
    if "wait_tail" in labels.columns:
        bits -= pl.when(pl.col("flag") == "slow").then(pl.col("wait_tail").log(2)).otherwise(0)
    bits = bits.clip(upper_bound=IMPOSSIBLE_BITS)
    return labels.with_row_index("at").with_columns(
        pl.col("episode").cast(pl.String),
        episode_index=pl.Series(source.row_episodes).cast(pl.UInt32, strict=False),
        position=pl.when(pl.col("row").is_duplicated()).then(pl.col("row").cum_count().over("row")),
        order=pl.Series(order),
        bits=pl.when(IS_UNEXPLAINED).then(IMPOSSIBLE_BITS).otherwise(bits),
    ), score
