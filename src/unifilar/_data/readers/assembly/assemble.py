"""The stages, in order."""

from dataclasses import replace

import numpy as np

from unifilar._data.raw import RawEpisodes, Remarks
from unifilar._data.readers.assembly import boundaries
from unifilar._data.readers.assembly.autoreset import reset_rows
from unifilar._data.readers.assembly.ordering import in_order
from unifilar._data.readers.assembly.rows import StepRows
from unifilar._data.readers.assembly.timing import timing_of
from unifilar._data.readers.assembly.weaving import weave
from unifilar._data.readers.options import NO_COLUMN, Reading


def assemble(steps: StepRows, reading: Reading, remarks: Remarks) -> RawEpisodes:
    rows = in_order(steps, remarks)
    if remarks.settled.get("step") == NO_COLUMN:
        steps = replace(steps, step=None)
    if remarks.settled.get("time") == NO_COLUMN:
        steps = replace(steps, time=None)
    order = boundaries.marked(steps, rows, reading, remarks)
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
    complete = boundaries.complete(steps, order, reading, remarks)
    woven = weave(steps, order, complete, remarks, before=before)
    return replace(woven, recording=reading.recording, remarks=remarks)
