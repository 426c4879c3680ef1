"""Routes that reduce a run's policy to a finite-state controller."""

from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query, Response

from unifilar._core import file_names
from unifilar._learning import ControllerView
from unifilar._machines import (
    DEFAULT_CONTROLLER_NODES,
    EXPORT_FORMATS,
    MAX_CONTROLLER_NODES,
    ControllerFormat,
)
from unifilar_server import tasks
from unifilar_server.dependencies import InspectorDep, ProcessDep, process_if
from unifilar_server.inspector import MAX_INLINE_STATES, Inspector
from unifilar_server.process_pool import LimitedProcess
from unifilar_server.responses import make_download
from unifilar_store.artifacts import StoredFile
from unifilar_store.errors import NotFoundError

router = APIRouter(prefix="/runs/{id}/controller", tags=["machines"])

_FILES = file_names.POLICY, file_names.MACHINE, file_names.GENERATOR
_MaxNodes = Annotated[
    int, Query(ge=1, le=MAX_CONTROLLER_NODES, description="The most nodes that it may have.")
]


async def _is_large(inspector: InspectorDep) -> bool:
    """Return whether the run's models are too large to reduce its policy within a request."""
    result = inspector.run.result or {}
    advice = result.get("verdict", {}).get("advice") or {}
    hidden_states = advice.get("hidden_states", 0) if advice.get("use") == "generator" else 0
    is_on_generator = (result.get("policy") or {}).get("model") == "generator"
    size = hidden_states if is_on_generator else max(hidden_states, result.get("states") or 0)
    return "hidden_states" in result or size > MAX_INLINE_STATES


@router.get("")
def get_controller(
    inspector: InspectorDep,
    process: Annotated[LimitedProcess | None, process_if(_is_large)],
    max_nodes: _MaxNodes = DEFAULT_CONTROLLER_NODES,
) -> ControllerView:
    """Return the recommended policy as a small controller, with what the reduction costs.

    The controller is also played, if the run's environment is built in. The status is 404 if the
    run has no policy.
    """
    _check_policy(inspector)
    cached = _get_cache(inspector.store.runs.locate(inspector.run.id, file_names.POLICY))
    if max_nodes not in cached:
        files = inspector.gather_files(_FILES)
        cached[max_nodes] = (
            process.call(tasks.view_controller, files, max_nodes)
            if process
            else tasks.view_controller(files, max_nodes)
        )
    return cached[max_nodes]


@router.get("/{format}", response_class=Response)
def export_controller(
    inspector: InspectorDep,
    process: ProcessDep,
    format: ControllerFormat,
    max_nodes: _MaxNodes = DEFAULT_CONTROLLER_NODES,
) -> Response:
    """Download that controller. JSON and GraphML hold every edge, and the rest are drawings."""
    _check_policy(inspector)
    files = inspector.gather_files(_FILES)
    content = process.call(tasks.export_run_controller, files, max_nodes, format)
    name = f"{inspector.run.id}-controller{EXPORT_FORMATS[format].suffixes[0]}"
    return make_download(name, content, EXPORT_FORMATS[format].media_type)


def _check_policy(inspector: Inspector) -> None:
    if not inspector.has(file_names.POLICY):
        raise NotFoundError("This run saved no policy on a learned model.")


@lru_cache(16)
def _get_cache(policy_file: StoredFile) -> dict[int, ControllerView]:
    """Return the controllers that have been made from a stored policy, by their limit on nodes."""
    return {}
