"""Telling one kind of spec from another. A spec that names no kind learns a machine."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from unifilar._specs.agent import AgentSpec
from unifilar._specs.experiment import ExperimentSpec
from unifilar._specs.run import RunSpec


def parse_run(fields: Any) -> RunSpec | AgentSpec:
    if isinstance(fields, RunSpec | AgentSpec):
        return fields
    if _kind(fields) == "experiment":
        raise ValueError("this is an experiment's spec; post it to /experiments")
    return (AgentSpec if _kind(fields) == "agent" else RunSpec).model_validate(fields)


def parse_spec(fields: Any) -> RunSpec | AgentSpec | ExperimentSpec:
    if isinstance(fields, ExperimentSpec) or _kind(fields) == "experiment":
        return ExperimentSpec.model_validate(fields)
    return parse_run(fields)


def _kind(fields: Any) -> Any:
    """Without ``kind``, a field that only one kind has decides."""
    if not isinstance(fields, dict):
        return None
    if fields.keys() & {"seeds", "variants", "grid", "base"}:
        return fields.get("kind", "experiment")
    return fields.get("kind", "agent" if fields.keys() & {"method", "input"} else "machine")


# Chosen by a function, since a tagged union would put its tag in front of a faulty field's name.
AnyRunSpec = Annotated[RunSpec | AgentSpec, BeforeValidator(parse_run)]
AnySpec = Annotated[RunSpec | AgentSpec | ExperimentSpec, BeforeValidator(parse_spec)]
