"""Labelling a stream of interleaved episodes, as its rows arrive."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from unifilar._core import InputError, limits
from unifilar._data import Letter, Reading, StreamRow, Transducer, gap, stream_rows, symbols_of
from unifilar._machines.alarms import VERDICT_COLUMNS, EpisodeTally
from unifilar._machines.following import Watch, label_of
from unifilar._machines.judging import Standpoint

_STEP_COLUMNS = {
    "episode": pl.String,
    "action": pl.String,
    "observation": pl.String,
    "reward": pl.Float64,
    "state": pl.Int64,
    "certainty": pl.Float64,
    "probability": pl.Float64,
    "surprise": pl.Float64,
    "row": pl.Int64,
    "flag": pl.String,
}
_ENDING = Letter(None, None, ends=True)


class StreamLabeller:
    """A row for each step, or for each episode once it is over. ``take`` has those so far."""

    def __init__(
        self, machine: Transducer, reading: Reading, false_alarms: float, *, by_episode: bool
    ) -> None:
        if symbols_of(machine):
            raise InputError("this machine reads measurements, which a stream cannot hold")
        self._watch = Watch(machine, false_alarms, midway=reading.starts == "midway")
        self._reading, self._by_episode = reading, by_episode
        self._paid = any(t.reward for t in machine.transitions)
        self._complete = self._watch.ends_silently and (
            machine.complete_episodes if reading.ends == "auto" else reading.ends == "complete"
        )
        self._open: dict[str, tuple[Standpoint, EpisodeTally]] = {}
        self._rows: list[tuple[Any, ...]] = []
        self.warnings = self._watch.alarm.warnings if by_episode else []
        self.notes = ["Rows are taken in the order in which they come."]
        if self._complete:
            self.notes.append(
                "Episodes still open when the stream closes are taken to be complete. If they are "
                "cut off, set ends to 'open'."
            )

    def read(self, lines: Iterable[str]) -> None:
        for row in stream_rows(lines, self._reading):
            try:
                self._add(row)
            except InputError as error:
                raise InputError(f"line {row.line}: {error}") from None
        for episode in list(self._open):
            if self._complete:
                self._follow(episode, _ENDING, None)
            self._close(episode)

    def take(self) -> pl.DataFrame:
        rows, self._rows = self._rows, []
        columns = VERDICT_COLUMNS if self._by_episode else _STEP_COLUMNS
        return pl.DataFrame(rows, columns, orient="row")

    def _add(self, row: StreamRow) -> None:
        line, episode, action, seen, reward, ends, cut = row
        watch, first = self._watch, episode not in self._open
        if first:
            if len(self._open) >= limits.MAX_OPEN_EPISODES:
                raise InputError(f"over {limits.MAX_OPEN_EPISODES:,} episodes are open at once")
            self._open[episode] = watch.judge.nowhere, EpisodeTally()
        if first and action is None and (watch.acts or watch.shows_first):
            self._follow(episode, watch.named(None, seen, 0.0, False, True), line)
        else:
            if first:
                self._follow(episode, watch.named(None, None, 0.0, False, True), line, shown=False)
            if action or seen:
                if reward is None and self._paid:
                    raise InputError("rewards are part of this machine's symbols, but here is none")
                last = ends and not watch.ends_silently
                letter = watch.named(action, seen, reward or 0.0, last, False)
                self._follow(episode, letter if seen or ends else gap(), line)
        if ends and watch.ends_silently:
            self._follow(episode, _ENDING, line)
        if ends or cut:
            self._close(episode)

    def _follow(self, episode: str, letter: Letter, line: int | None, shown: bool = True) -> None:
        before, tally = self._open[episode]
        after, verdict = self._watch.judge.step(before, letter)
        self._open[episode] = after, tally
        tally.add(letter, verdict.bits)
        if shown and not self._by_episode:
            *label, flag = label_of(verdict)
            reward = None if letter.opens else letter.reward
            action = letter.action or None
            self._rows.append((episode, action, letter.observation, reward, *label, line, flag))

    def _close(self, episode: str) -> None:
        _, tally = self._open.pop(episode)
        if self._by_episode:
            self._rows.append((episode, *tally.verdict(self._watch.alarm.threshold)))
