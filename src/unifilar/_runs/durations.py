"""A rough estimate of how long a spec takes, which tells minutes from hours.

It scales the measured time of the most similar preset by the ratio of the two budgets.
"""

import json
from functools import cache
from typing import Any, NamedTuple

from unifilar._core import MINUTE, Spec
from unifilar._experiments import ExperimentSpec, flatten_settings
from unifilar._runs.registry import PRESETS

# For each kind of run, these are the settings that set its length, with their usual values.
_BUDGETS = {
    "machine": {
        "collection.steps": 100_000,
        "collection.episodes": 1_000,
        "encoder.updates": 2_000,
    },
    "agent": {"steps": 100_000, "episodes": 1_000, "updates": 2_500},
    "pixel-agent": {"steps": 80_000, "updates": 5_000},
    "misa": {"steps": 12_000, "updates": 1_000},
}
_SECONDS_WITHOUT_PRESET = MINUTE


class _Workload(NamedTuple):
    """What decides the duration of one run. ``budget`` is 1 for a run of the usual length."""

    kind: str
    settings: frozenset[tuple[str, str]]
    budget: float
    max_seconds: float


def estimate_duration(spec: Spec) -> tuple[int, float]:
    """Return the number of runs in a spec, and their total time in seconds on one CPU core."""
    workloads, num_seeds = _list_workloads(spec)
    references = _list_references(prefer_experiments=isinstance(spec, ExperimentSpec))
    seconds = 0.0
    for run in workloads:
        candidates = [pair for pair in references if pair[0].kind == run.kind]
        nearest, measured = min(
            candidates or [(run, _SECONDS_WITHOUT_PRESET)],
            key=lambda pair: len(pair[0].settings ^ run.settings),
        )
        seconds += min(measured * run.budget / nearest.budget, run.max_seconds)
    return len(workloads) * num_seeds, seconds * num_seeds


@cache
def _list_references(*, prefer_experiments: bool) -> list[tuple[_Workload, float]]:
    """Return each run of each preset with its mean duration. The preferred presets come first."""
    presets = sorted(
        PRESETS.values(), key=lambda x: isinstance(x.spec, ExperimentSpec) != prefer_experiments
    )
    references = []
    for preset in presets:
        workloads, num_seeds = _list_workloads(preset.spec)
        references += [(run, preset.seconds / len(workloads) / num_seeds) for run in workloads]
    return references


def _list_workloads(spec: Spec) -> tuple[list[_Workload], int]:
    """Return the workload of each variant of a spec, and the number of seeds."""
    if isinstance(spec, ExperimentSpec):
        return [_describe_workload(arm.spec) for arm in spec.arms()], len(spec.seed_list)
    return [_describe_workload(spec)], 1


def _describe_workload(spec: Spec) -> _Workload:
    fields: dict[str, Any] = flatten_settings(spec.model_dump(mode="json"))
    usual = _BUDGETS.get(fields["kind"], {})
    budget = max((fields[x] / usual[x] for x in usual if fields.get(x)), default=1)
    ignored = {"name", "seed", "gpu", *usual}
    settings = frozenset((x, json.dumps(fields[x])) for x in fields.keys() - ignored)
    max_seconds = fields.get("seconds") or float("inf")
    return _Workload(fields["kind"], settings, budget * fields.get("repeats", 1), max_seconds)
