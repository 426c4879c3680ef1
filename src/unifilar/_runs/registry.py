"""Telling one kind of spec from another. A spec that names no kind learns a machine."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from unifilar._agents.trainees import AnyAgentSpec, on_pixels, parse_agent
from unifilar._causal.icp.spec import InvarianceSpec
from unifilar._causal.misa.spec import MisaSpec
from unifilar._experiments.spec import ExperimentSpec
from unifilar._learning.spec import RunSpec

_OneRun = RunSpec | AnyAgentSpec | InvarianceSpec | MisaSpec


def parse_run(fields: Any) -> _OneRun:
    if isinstance(fields, _OneRun):
        return fields
    if _kind(fields) == "experiment":
        raise ValueError("this is an experiment's spec; post it to /experiments")
    if _kind(fields) in ("agent", "pixel-agent"):
        return parse_agent(fields)
    if _kind(fields) == "invariance":
        return InvarianceSpec.model_validate(fields)
    return (MisaSpec if _kind(fields) == "misa" else RunSpec).model_validate(fields)


def parse_spec(fields: Any) -> _OneRun | ExperimentSpec:
    if isinstance(fields, ExperimentSpec) or _kind(fields) == "experiment":
        return ExperimentSpec.model_validate(fields)
    return parse_run(fields)


def _kind(fields: Any) -> Any:
    """Without ``kind``, a field that only one kind has decides."""
    if not isinstance(fields, dict):
        return None
    if fields.keys() & {"seeds", "variants", "grid", "base"}:
        return fields.get("kind", "experiment")
    trains = fields.keys() & {"method", "input"} or on_pixels(fields)
    return fields.get("kind", "agent" if trains else "machine")


# Chosen by a function, since a tagged union would put its tag in front of a faulty field's name.
AnyRunSpec = Annotated[_OneRun, BeforeValidator(parse_run)]
AnySpec = Annotated[_OneRun | ExperimentSpec, BeforeValidator(parse_spec)]
