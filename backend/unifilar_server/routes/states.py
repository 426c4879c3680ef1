from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field

from unifilar._data import Sheet
from unifilar._inspection import Evidence, StateProfile, StateSummary, Whereabouts
from unifilar_server.dependencies import AllAnnotations, Discount, Inspecting, OneRun, line
from unifilar_server.inspector import discount_of
from unifilar_store.tables import Run

router = APIRouter(prefix="/runs/{id}/states", tags=["states"])


class ListedState(StateSummary):
    name: str | None = Field(description="The user's own.")
    places: list[Whereabouts] = Field(description="In the maze, the commonest first.")


class StateList(BaseModel):
    discount: float
    maze: list[str] | None
    quick: bool = Field(description="Whether it is small enough to analyse without a worker.")
    telling: int = Field(description="The state that differs most from its lookalike.")
    states: list[ListedState] = Field(description="By id.")


class StateDetail(StateProfile, Evidence):
    name: str | None
    sheet: Sheet | None = Field(description="The picture that holds its frames.")
    has_examples: bool = Field(description="False for a run from before they were kept.")


@router.get("")
def list_states(
    run: OneRun, inspector: Inspecting, annotations: AllAnnotations, discount: Discount = None
) -> StateList:
    profiles, examples = inspector.profiles(run, discount), inspector.examples(run)
    names = annotations.state_names(run.id)
    return StateList(
        discount=discount_of(run, discount),
        quick=inspector.is_quick(run),
        telling=profiles.telling,
        maze=examples.maze if examples else _old_maze(run).get("rows"),
        states=[
            ListedState(
                **dict(summary),
                name=names.get(summary.id),
                places=examples.states[summary.id].places
                if examples
                else _old_evidence(run, summary.id).places,
            )
            for summary in profiles.summaries
        ],
    )


@router.get("/{state}")
def get_state(
    run: OneRun,
    state: int,
    inspector: Inspecting,
    annotations: AllAnnotations,
    discount: Discount = None,
) -> StateDetail:
    profile, examples = inspector.profiles(run, discount).profile(state), inspector.examples(run)
    return StateDetail(
        **dict(profile),
        **dict(examples.states[state] if examples else _old_evidence(run, state)),
        name=annotations.state_names(run.id).get(state),
        sheet=examples.sheet if examples else None,
        has_examples=examples is not None,
    )


@router.patch("/{state}")
def name_state(
    run: OneRun,
    state: int,
    name: Annotated[str, line(0, 60), Body(embed=True, description="Empty removes it.")],
    inspector: Inspecting,
    annotations: AllAnnotations,
) -> StateDetail:
    inspector.profiles(run, None).check(state)
    annotations.name_state(run.id, state, name)
    return get_state(run, state, inspector, annotations)


def _old_maze(run: Run) -> dict[str, Any]:
    """A run without examples knows only each state's commonest cell."""
    return (run.result or {}).get("maze") or {}


def _old_evidence(run: Run, state: int) -> Evidence:
    cells = _old_maze(run).get("cells")
    places = [Whereabouts(cell=cells[state], share=None)] if cells and cells[state] else []
    return Evidence(examples=[], places=places, frames=[])
