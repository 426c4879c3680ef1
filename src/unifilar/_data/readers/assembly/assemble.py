"""The stages, in order."""

from dataclasses import replace

import numpy as np

from unifilar._data.raw import RawEpisodes, Remarks
from unifilar._data.readers.assembly import boundaries
from unifilar._data.readers.assembly.autoreset import reset_rows, resets_in_same_step
from unifilar._data.readers.assembly.ordering import episodes_in_order, in_order
from unifilar._data.readers.assembly.rows import Ordered, StepRows
from unifilar._data.readers.assembly.time_limits import with_time_outs
from unifilar._data.readers.assembly.timing import timing_of
from unifilar._data.readers.assembly.weaving import weave
from unifilar._data.readers.options import NO_COLUMN, Reading


def arrange(steps: StepRows, reading: Reading, remarks: Remarks) -> tuple[StepRows, Ordered]:
    """Order the rows and mark their episodes. A clock that proved misleading is dropped."""
    rows = in_order(steps, remarks)
    if remarks.settled.get("step") == NO_COLUMN:
        steps = replace(steps, step=None)
    if remarks.settled.get("time") == NO_COLUMN:
        steps = replace(steps, time=None)
    return steps, boundaries.marked(steps, rows, reading, remarks)


def assemble(steps: StepRows, order: Ordered, reading: Reading, remarks: Remarks) -> RawEpisodes:
    """Turn arranged rows into episodes of steps."""
    before = not steps.paired and timing_of(steps, order, reading, remarks) == "before"
    resets = reset_rows(steps, order, reading, remarks, from_prior=steps.paired or before)
    if steps.paired:
        first = order.first | np.roll(resets, 1)
        order = replace(order, first=first).only(~resets)
    elif before:
        order = boundaries.with_last_observations(steps, replace(order, bare=resets), remarks)
    else:
        order = replace(order, first=order.first | resets, bare=resets)
        order = boundaries.with_first_observations(steps, order, remarks)
    boundaries.check_stops(steps, order)
    order = with_time_outs(steps, order, reading, remarks)
    same_step = not before and resets_in_same_step(steps, order, reading, remarks)
    order = episodes_in_order(steps, order)
    complete = boundaries.complete(steps, order, reading, remarks)
    woven = weave(steps, order, complete, remarks, before=before, same_step=same_step)
    return replace(woven, recording=reading.recording, remarks=remarks)
