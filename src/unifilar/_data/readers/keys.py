"""Columns that may tell episodes apart, though their names do not prove it."""

import re
from dataclasses import replace

import numpy as np

from unifilar._core import AmbiguousLogError, Ints
from unifilar._data.raw import Remarks
from unifilar._data.readers import values
from unifilar._data.readers.assembly.evidence import CLEAR, evidence, joint
from unifilar._data.readers.assembly.fit import fit
from unifilar._data.readers.assembly.rows import Coded, Ordered, StepRows, changes
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.columns import plain
from unifilar._data.readers.options import Reading

_STREAM = re.compile(
    r"(worker|actor|env|environment|copy|run|session|rollout|case)"
    r"(id|idx|index|no|number|num)?"
)
_EPISODE_LIKE = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|episode|case|session|trace|user|patient|subject|customer|"
    r"client|participant|player|device|visit|ticket|order|journey|host|machine|seed|trial|game)"
    r"|[a-z]I[dD]$"
)
_MOST_TRIED, _FEWEST_ROWS, _MOST_ROWS = 8, 100, 50_000


def with_streams(
    steps: StepRows, cells: Cells, unused: list[int], remarks: Remarks
) -> tuple[StepRows, list[int]]:
    """Takes in columns such as worker or session, unless the log is then less predictable."""
    adopted = []
    for position in unused:
        name, column = cells.names[position], cells.columns[position]
        if not _STREAM.fullmatch(plain(name)) or column.has_nulls():
            continue
        key = values.coded(values.one_spelling(column))
        if _splits(steps, key) and _gain(steps, key) > (CLEAR if steps.cases else -CLEAR):
            remarks.notes.append(
                f"Rows that differ in {name!r} are taken to be of different episodes. If they are "
                "not, set worker to 'none'."
            )
            steps = replace(steps, streams=[*steps.streams, key])
            adopted.append(position)
    return steps, adopted


def check_unused(
    steps: StepRows,
    order: Ordered,
    cells: Cells,
    unused: list[int],
    reading: Reading,
    remarks: Remarks,
) -> None:
    """Refuse a log whose episodes have no names, if an unused column seems to hold them.

    Where the episodes already have names, or the evidence is weak, such a column gets a warning.
    """
    named = steps.episode is not None or bool(steps.streams)
    option = "worker" if named else "episode"
    likely = [i for i in unused if _is_episode_like(cells.names[i])]
    suspects = {}
    for position in [*likely, *(i for i in unused if i not in likely)][:_MOST_TRIED]:
        column = cells.columns[position]
        if 2 * column.count() < len(column) or 2 * column.n_unique() > len(column):
            continue
        key = values.coded(column)
        if not _splits(steps, key) or not _changes_within_episodes(steps, order, key):
            continue
        gain, blocks = _gain(steps, key), len(steps) >= _FEWEST_ROWS and _in_blocks(steps, key)
        if not named and reading.strict and gain > (-CLEAR if position in likely else CLEAR):
            suspects[cells.label(position)] = gain
        elif (position in likely and not named) or gain > (-CLEAR if blocks else CLEAR):
            remarks.warnings.append(
                f"The column {cells.label(position)} is not used, but looks as if it tells "
                f"episodes apart. If so, name it with the option {option}."
            )
    if suspects:
        raise AmbiguousLogError(
            f"the column {' or '.join(sorted(suspects, key=lambda name: -suspects[name]))} seems "
            "to tell episodes apart. If it does, name it with the option episode, or with the "
            "option worker if each of its values covers several episodes. If it does not, set "
            "episode to 'none'"
        )


def _changes_within_episodes(steps: StepRows, order: Ordered, key: Coded) -> bool:
    """A key that changes only where an episode begins anyway adds nothing."""
    idle = steps.idle[order.rows]
    return bool((changes(key.codes[order.rows]) & ~order.first & ~idle & ~np.roll(idle, 1)).any())


def _is_episode_like(name: str) -> bool:
    return bool(_EPISODE_LIKE.search(name) or _STREAM.fullmatch(plain(name)))


def _splits(steps: StepRows, key: Coded) -> bool:
    """Into more groups than there are, and not into single rows."""
    return bool(steps.groups.max() < joint(steps.groups, key.codes).max() < len(steps) / 2)


def _in_blocks(steps: StepRows, key: Coded) -> bool:
    """Whether, within a group, no value of the key comes back once another has followed it."""
    finer = joint(steps.groups, key.codes)
    return bool(changes(finer[np.argsort(steps.groups, kind="stable")]).sum() == finer.max() + 1)


def _gain(steps: StepRows, key: Coded) -> float:
    """How much more predictable the log is, once it is split by this key.

    A column such as the person who did each step also tells what the step is. Its rows are
    predictable for that reason, so it must do better as a key than as such an attribute.
    """
    rows = np.argsort(steps.groups, kind="stable")[:_MOST_ROWS]
    finer = joint(steps.groups, key.codes)
    whole, split = _best_fit(steps, rows, steps.groups), _best_fit(steps, rows, finer)
    if _in_blocks(steps, key):
        return split - whole
    attribute = max(
        _best_fit(steps, rows, steps.groups, key.codes),
        evidence(steps.symbols[rows], key.codes[rows]),
    )
    return split - whole if attribute < whole + CLEAR else split - attribute - 2 * CLEAR


def _best_fit(steps: StepRows, rows: Ints, groups: Ints, *also: Ints) -> float:
    clocks = [clock.values for clock in (steps.step, steps.time) if clock is not None]
    orders = [rows[np.lexsort((by[rows], groups[rows]))] for by in (np.arange(len(steps)), *clocks)]
    return max(fit(steps, at, changes(groups[at]), *(x[at] for x in also)) for at in orders)
