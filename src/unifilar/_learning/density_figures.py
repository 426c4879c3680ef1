"""The figures of a generator of measurements as text: its hidden states and its densities."""

from collections.abc import Iterator

from unifilar._core import FigureRow, format_count
from unifilar._inspection import DWELL_NOTE, HiddenStates, format_state_table
from unifilar._learning.diagnostics.verdict import DensityLosses

_MAX_PRINTED_STATES, _MAX_PRINTED_DETAILS = 20, 6
_UNIT_NOTE = (
    "Losses are minus log2 of the density in the data's own units, in bits per step, on {}."
)


def format_state_rows(description: HiddenStates) -> Iterator[FigureRow]:
    """Yield each state's share of the steps, and its dwell time."""
    for state, row in zip(description.states, format_state_table(description).rows, strict=True):
        subject = f"state {state.id} ({state.name})"
        yield f"Share of {subject}", state.share, row[1], DWELL_NOTE
        yield f"Dwell time of {subject}", state.dwell_steps, row[2], DWELL_NOTE


def summarise_states(description: HiddenStates) -> Iterator[str]:
    """Yield the lines that a command prints for the hidden states."""
    table = format_state_table(description)
    yield f"Hidden states: {len(table.rows)}"
    for state, (name, share, dwell, *cells) in enumerate(table.rows[:_MAX_PRINTED_STATES]):
        yield f"  {state}: {name}. Share of the steps: {share}. Dwell time: {dwell}."
        details = [f"{x}: {y}" for x, y in zip(table.headers[3:], cells, strict=True)]
        if details:
            yield "     " + " | ".join(details[:_MAX_PRINTED_DETAILS])
    if len(table.rows) > _MAX_PRINTED_STATES:
        yield "  The other states are under hidden_states in result.json."
    yield "  " + " ".join(table.notes)


def format_density_losses(densities: DensityLosses) -> Iterator[FigureRow]:
    """Yield the held-out losses of a recommended generator of measurements, and of its rivals."""
    note = _UNIT_NOTE.format(format_count(densities.steps, "held-out step"))
    note += " Each rival is paired with the generator by step. Brackets hold 95% intervals."
    name = f"The generator ({format_count(densities.states, 'state')}, fitted without those steps)"
    yield name, densities.generator, f"{densities.generator:z.4f}", note
    for rival in densities.rivals:
        name = rival.description[0].upper() + rival.description[1:]
        yield name, rival.loss, f"{rival.loss:z.4f}{rival.format_gap()}", note


def format_rejected_densities(densities: DensityLosses) -> Iterator[FigureRow]:
    """Yield the comparison that kept the model of the symbols."""
    note = _UNIT_NOTE.format(format_count(densities.steps, "held-out step"))
    note += " A model of the measurements was tried, and gains too little over that of the symbols."
    if (loss := densities.symbols) is not None:
        yield "The recommended model, with a density for each symbol", loss, f"{loss:z.4f}", note
    name = f"A model of the measurements ({format_count(densities.states, 'state')})"
    yield name, densities.generator, f"{densities.generator:z.4f}", note
