"""Running a machine over a new log."""

import math

import numpy as np
import polars as pl
from pydantic import Field

from unifilar._core import Record
from unifilar._data import NO_ROW, RawEpisodes, Source, Transducer, notes_on, source_of_letters
from unifilar._machines.judging import judged
from unifilar._machines.new_logs import letters_for

_LISTED = 50
_OF_LETTERS = {
    "action": pl.String,
    "observation": pl.String,
    "reward": pl.Float64,
    "ends": pl.Boolean,
    "opens": pl.Boolean,
    "state": pl.Int64,
    "certainty": pl.Float64,
    "probability": pl.Float64,
    "flag": pl.String,
    "of_action": pl.Boolean,
    "bits": pl.Float64,
}
IS_FAULT = pl.col("flag").is_not_null() & (pl.col("flag") != "rare")


class Score(Record):
    """How well a machine predicts a log. Losses are in bits a step."""

    steps: int
    loss: float | None
    """None if the machine rules out any step, which makes the loss infinite."""
    explained_loss: float | None
    """Over the steps that it allows."""
    smoothed_loss: float | None = None
    """With some probability kept for what was never seen, so it is finite. None without steps."""
    unexplained: int
    """The rows that hold a step, a first observation or an ending that it does not allow."""
    unseen: list[str]
    """Actions and observations that the machine does not know; at most 50."""
    notes: list[str] = Field(default=[], description="What was assumed in reading the log.")
    warnings: list[str] = Field(default=[], description="What may have been read wrongly.")


def score_log(machine: Transducer, log: RawEpisodes) -> Score:
    return _score(log, _judged_letters(machine, log))


def label_log(machine: Transducer, log: RawEpisodes) -> pl.DataFrame:
    """A row for each row or symbol of the log, in the log's own order."""
    return _labels(log, _judged_letters(machine, log))


def label_and_score(machine: Transducer, log: RawEpisodes) -> tuple[pl.DataFrame, Score]:
    letters = _judged_letters(machine, log)
    return _labels(log, letters), _score(log, letters)


def _score(log: RawEpisodes, letters: pl.DataFrame) -> Score:
    steps, faults = letters.filter(~pl.col("opens")), letters.filter(IS_FAULT)
    bits = [-math.log2(chance) for chance in steps["probability"].to_list() if chance]
    explained = math.fsum(bits) / len(bits) + 0.0 if bits else None
    unseen = faults.filter(pl.col("flag").str.starts_with("unseen")).select(
        pl.when(pl.col("flag") == "unseen action").then("action").otherwise("observation")
    )
    return Score(
        steps=len(steps),
        loss=explained if faults.is_empty() else None,
        explained_loss=explained,
        smoothed_loss=math.fsum(steps["bits"]) / len(steps) if len(steps) else None,
        unexplained=faults["judged"].n_unique(),
        unseen=unseen.to_series().drop_nulls().unique(maintain_order=True).to_list()[:_LISTED],
        notes=notes_on(log),
        warnings=log.remarks.warnings,
    )


def _labels(log: RawEpisodes, letters: pl.DataFrame) -> pl.DataFrame:
    source = source_in(log)
    steps, names = letters.filter(~pl.col("opens")), log.episodes
    silent = pl.col("ends") & pl.col("action").is_null() & pl.col("observation").is_null()
    chance = pl.col("probability")
    # A first observation's chance counts only where it has a row of its own, or is impossible.
    counted = ~pl.col("opens") | IS_FAULT | pl.col("opens").all()
    parts = [
        steps.group_by(at="acted").agg(pl.col("action", "reward").first()),
        letters.group_by(at="seen").agg(pl.col("observation", "state", "certainty").last()),
        letters.group_by(at="judged").agg(
            probability=pl.when(chance.is_not_null().any()).then(chance.filter(counted).product()),
            flag=pl.col("flag")
            .sort_by(~IS_FAULT, pl.col("flag").is_null(), maintain_order=True)
            .first(),
            ending=chance.filter(silent).first(),
        ),
    ]
    frame = pl.DataFrame({"at": np.arange(len(source.numbers))})
    for part in parts:
        frame = frame.join(part, "at", "left", maintain_order="left")
    episodes = pl.Series(source.episodes, dtype=pl.Int64).replace(NO_ROW, None)
    return frame.select(
        (episodes if names is None else pl.Series(names, dtype=pl.String).gather(episodes)).alias(
            "episode"
        ),
        pl.col("action").fill_null(_given_actions(source)),
        *("observation", "reward", "state", "certainty", "probability"),
        (-chance.log(2)).abs().alias("surprise"),
        row=pl.Series(source.numbers, dtype=pl.Int64),
        time=pl.lit(None, pl.String) if source.times is None else source.times,
        ending="ending",
        flag="flag",
    )


def source_in(log: RawEpisodes) -> Source:
    return log.source or source_of_letters(log.letters)


def _given_actions(source: Source) -> pl.Series | pl.Expr:
    if source.actions is None or source.action_names is None:
        return pl.lit(None, pl.String)
    return pl.Series(source.action_names, dtype=pl.String).gather(source.actions)


def _judged_letters(machine: Transducer, log: RawEpisodes) -> pl.DataFrame:
    """With the rows of each letter's action and observation, and the one that answers for it."""
    letters, source = letters_for(machine, log), source_in(log)
    verdicts = judged(machine, letters, midway=bool(log.recording))
    rows = [
        (*x, *one[:2], *one.judgement, one.bits) for x, one in zip(letters, verdicts, strict=True)
    ]
    frame = pl.DataFrame(rows, _OF_LETTERS, orient="row").with_columns(
        acted=pl.Series(source.acted, dtype=pl.Int64), seen=pl.Series(source.seen, dtype=pl.Int64)
    )
    by_action = (pl.col("seen") == NO_ROW) | pl.col("of_action")
    return frame.with_columns(judged=pl.when(by_action).then("acted").otherwise("seen"))
