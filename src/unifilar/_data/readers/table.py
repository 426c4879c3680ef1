"""Episode tables: from cells to episodes."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from unifilar._core import Bools, InputError
from unifilar._data.log_reading import SAMPLE_COLUMNS
from unifilar._data.raw import RawEpisodes, Remarks
from unifilar._data.readers import keys, times, unnamed_clocks, values
from unifilar._data.readers.assembly.assemble import arrange, assemble
from unifilar._data.readers.assembly.rows import Coded, StepRows
from unifilar._data.readers.cells import Cells, without_spacing
from unifilar._data.readers.clocks import clock_of, spelled
from unifilar._data.readers.columns import Columns, assign, has_xes_names, names_cases, plain
from unifilar._data.readers.observations import Observations, observations_in, respelled
from unifilar._data.readers.options import NO_COLUMN, Reading

_OF_A_STEP = ("observation", "action", "reward")
# The header of the documented episode table. A model's sample adds the column "state".
_OWN_COLUMNS = list(SAMPLE_COLUMNS[:-1])


def read_table(
    cells: Cells, reading: Reading, measured: Collection[str] | None = None
) -> RawEpisodes:
    """``measured`` names the observation's numeric parts, for a log that must match a machine."""
    columns, remarks = assign(cells.names, reading, cells.parts), Remarks(list(cells.notes))
    cells.check_stored(position for found in columns.values() for position in found)
    # With nothing else in a row, an empty one is how a missing value looks.
    bare = sum(len(columns.get(role, ())) for role in _OF_A_STEP) == sum(map(bool, cells.names))
    cells = without_spacing(cells, inside=not bare)
    seen = observations_in(cells, columns, reading, remarks, measured)
    table = StepTable(cells, columns, reading, remarks)
    return replace(table.episodes(table.steps(seen)), exact=False, parts=seen.measured)


class StepTable:
    """All the columns of a log but its observation."""

    def __init__(self, cells: Cells, columns: Columns, reading: Reading, remarks: Remarks) -> None:
        self._cells, self._reading, self._remarks = cells, reading, remarks
        # A column that is empty throughout is as good as absent.
        self._columns = {
            role: found
            for role, found in columns.items()
            if role.endswith("observation") or any(cells.columns[i].count() for i in found)
        }

    def steps(self, seen: Observations) -> StepRows:
        cells, columns = self._cells, self._columns
        marked, cut, done = (self._flags(role) for role in ("terminated", "truncated", "done"))
        stops = np.zeros(len(cells.rows), bool)
        for flags in (marked, cut, done):
            stops |= False if flags is None else flags
        may_time_out = marked is None and cut is None and done is not None
        if marked is None and done is not None:
            # "done" is either kind of stop, so it is an ending only if nothing says otherwise.
            marked = done if cut is None else done & ~cut
        episodes = self._keys("episode")
        reward, state = self._column("reward"), self._column("true_state")
        state = None if state is None else values.without_missing(state, self._reading.missing)
        self._find_time()
        step, time = (
            clock_of(cells, columns[role], role, self._reading, self._remarks)
            if role in columns
            else None
            for role in ("step", "time")
        )
        timed = columns.get("time") or (columns["step"] if step and step.dated else None)
        sampled = cells.names == [*_OWN_COLUMNS, "state"]
        return StepRows(
            numbers=cells.rows,
            unit=cells.unit,
            observation=seen.names,
            vectors=seen.vectors,
            action=self._actions(),
            reward=None if reward is None else self._rewards(reward),
            terminated=marked,
            stops=stops,
            may_time_out=may_time_out,
            own_format=cells.names == _OWN_COLUMNS,
            firsts=self._marks("first"),
            lasts=self._marks("last"),
            episode=episodes[-1] if episodes else None,
            streams=[*self._keys("worker"), *episodes[:-1], *self._keys("case")],
            step=step,
            time=time,
            times=spelled(cells, timed) if timed else None,
            true_state=None if state is None else values.coded(values.one_spelling(state)),
            cases="action" not in columns and names_cases(cells.names, columns),
            answers=cells.answers or self._is_named("action", "input") or sampled,
        )

    def episodes(self, steps: StepRows) -> RawEpisodes:
        cells, columns, reading, remarks = self._cells, self._columns, self._reading, self._remarks
        seeks_keys = reading.worker is None and reading.episode != NO_COLUMN
        if seeks_keys:
            steps, columns["worker"] = keys.with_streams(steps, cells, self._candidates(), remarks)
        if not (steps.step or steps.time) and NO_COLUMN not in (reading.step, reading.time):
            steps, columns["time"] = unnamed_clocks.with_clock(
                steps, cells, self._candidates(), reading, remarks
            )
        steps, order = arrange(steps, reading, remarks)
        if seeks_keys:
            keys.check_unused(steps, order, cells, self._candidates(), reading, remarks)
        assembled = assemble(steps, order, reading, remarks)
        for role, clock in (("step", steps.step), ("time", steps.time)):
            if clock is None or remarks.settled.get(role) == NO_COLUMN:
                columns.pop(role, None)
        roles = {cells.names[i]: role for role, found in columns.items() for i in found}
        return replace(assembled, columns={name: roles.get(name) for name in cells.names if name})

    def _unused(self) -> list[int]:
        used = {position for found in self._columns.values() for position in found}
        return [i for i in range(len(self._cells.names)) if i not in used]

    def _candidates(self) -> list[int]:
        """Return the unused columns that could still order the rows or tell episodes apart."""
        return [] if has_xes_names(self._cells.names) else self._unused()

    def _column(self, role: str) -> pl.Series | None:
        return self._cells.columns[self._columns[role][0]] if role in self._columns else None

    def _is_named(self, role: str, name: str) -> bool:
        names = [plain(self._cells.names[i]) for i in self._columns.get(role, ())]
        return names in ([name], [name + "s"])

    def _find_time(self) -> None:
        """A time of day needs its date; and pandas saves an index of dates with no name."""
        if self._reading.time is not None:
            return
        cells, time = self._cells, self._column("time")
        for position in self._unused():
            name = plain(cells.names[position])
            if time is None and name in ("", "indexlevel0", "unnamed0", "index"):
                if times.holds_dates(cells.columns[position]):
                    self._columns["time"] = [position]
            elif time is not None and name == "date" and times.holds_no_day(time):
                self._columns["time"] = [position, self._columns["time"][-1]]

    def _flags(self, role: str) -> Bools | None:
        column = self._column(role)
        return None if column is None else values.flags(column, role, self._cells.place)

    def _marks(self, role: str) -> Bools | None:
        """A column such as episode_start may as well hold a time."""
        with suppress(*[InputError] * (getattr(self._reading, role) is None)):
            return self._flags(role)
        del self._columns[role]
        return None

    def _rewards(self, column: pl.Series) -> np.ndarray:
        cells, column = self._cells, values.without_named(column, self._reading.missing)
        return values.numbers(column, "the reward", cells.place, decimal_comma=cells.decimal_comma)

    def _keys(self, role: str) -> list[Coded]:
        return [self._key(self._cells.columns[i], role) for i in self._columns.get(role, ())]

    def _key(self, column: pl.Series, role: str) -> Coded:
        place = self._cells.place
        nulls = values.without_missing(column.unique(), None).has_nulls()
        if nulls and self._reading.missing != NO_COLUMN:
            column = values.without_missing(column, None)
        if column.has_nulls():
            raise InputError(f"{place(column.is_null().arg_true()[0])}: the {role} is missing")
        words = values.parsed(column).is_null().arg_true()
        if len(words) == 1 and len(column) > 2 and role == "episode":
            raise InputError(
                f"{place(words[0])}: the episode is {column[words[0]]!r}, and in every other "
                "row it is a number. If this row holds totals, units or a note, remove it"
            )
        return values.coded(values.one_spelling(column))

    def _actions(self) -> Coded | None:
        column, reward = self._column("action"), self._column("reward")
        if column is None:
            return None
        # A program that writes "NA" for the reward of a first row does so for its action too.
        if reward is not None:
            unpaid = values.without_blanks(reward).is_null() & reward.is_not_null()
            column = column.set(unpaid & values.without_blanks(column).is_null(), None)
        column = respelled(self._cells, column)
        column = values.names(
            column, "an action", self._reading.missing, self._remarks, strict=self._reading.strict
        )
        values.check_discrete_actions(column, self._reading)
        return values.coded(column)
