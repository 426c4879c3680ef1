"""An experiment's table and curves. Every seed is accounted for, whatever became of it."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import Field, JsonValue

from unifilar._agents.result import AgentResult
from unifilar._agents.trainees import AnyAgentSpec
from unifilar._core.statistics import bootstrap_interval, interquartile_mean, mean_and_error
from unifilar._core.types import Record
from unifilar._experiments.spec import Arm, Published, flattened


class SeedOutcome(NamedTuple):
    """One run of an experiment. ``arm`` counts from 0."""

    arm: int
    seed: int
    status: str
    result: AgentResult | None
    error: str | None = None
    run: str | None = None


class Seed(Record):
    seed: int
    run: str | None = Field(description="Its id, in a service.")
    status: str
    mean_return: float | None
    error: str | None


class Row(Record):
    """Statistics are over the mean returns of the seeds that succeeded, and null without any."""

    variant: str
    environment: str = Field(description="Rows that share it can be compared.")
    mean: float | None
    standard_error: float | None
    interquartile_mean: float | None
    interval: list[float] | None = Field(
        description="A 95% bootstrap interval for the interquartile mean. Null under 5 seeds."
    )
    seeds: int = Field(description="That succeeded.")
    failed: int
    cancelled: int
    unfinished: int
    warned: int = Field(description="Seeds whose machine the verdict doubts.")
    paper: Published | None
    settings: dict[str, JsonValue] = Field(description="Those that differ between the variants.")
    runs: list[Seed]


class Band(Record):
    """A seed whose budget has run out keeps its final return, so every point has every seed."""

    variant: str
    steps: list[int]
    mean: list[float]
    standard_error: list[float | None]
    seeds: dict[int, list[float]] = Field(description="Each seed's own points, while it trained.")


def table_of(arms: Sequence[Arm], trials: Sequence[SeedOutcome]) -> list[Row]:
    differences = differing([_in_effect(arm.spec) for arm in arms])
    places = differing([arm.spec.environment.model_dump() for arm in arms])
    return [
        _row(arm, _of_arm(trials, number), differences[number], places[number])
        for number, arm in enumerate(arms)
    ]


def bands_of(arms: Sequence[Arm], trials: Sequence[SeedOutcome]) -> list[Band]:
    return [_band(arm, _of_arm(trials, number)) for number, arm in enumerate(arms)]


def _of_arm(trials: Sequence[SeedOutcome], number: int) -> list[SeedOutcome]:
    return sorted((trial for trial in trials if trial.arm == number), key=lambda t: t.seed)


def _row(
    arm: Arm, trials: list[SeedOutcome], settings: dict[str, Any], place: dict[str, Any]
) -> Row:
    results = [trial.result for trial in trials if trial.result]
    returns = [result.mean_return for result in results]
    mean, error = mean_and_error(returns) if returns else (None, None)
    interval, statuses = bootstrap_interval(returns), Counter(trial.status for trial in trials)
    details = [f"{name} {x}" for name, x in place.items() if name != "kind" and x is not None]
    return Row(
        variant=arm.spec.name,
        environment=", ".join([str(arm.spec.environment.model_config.get("title")), *details]),
        mean=mean,
        standard_error=error,
        interquartile_mean=interquartile_mean(returns) if returns else None,
        interval=None if interval is None else list(interval),
        seeds=len(returns),
        failed=statuses["failed"],
        cancelled=statuses["cancelled"],
        unfinished=statuses["queued"] + statuses["running"],
        warned=sum(bool(result.warnings) for result in results),
        paper=arm.paper,
        settings=settings,
        runs=[
            Seed(
                seed=trial.seed,
                run=trial.run,
                status=trial.status,
                mean_return=trial.result.mean_return if trial.result else None,
                error=trial.error,
            )
            for trial in trials
        ],
    )


def _band(arm: Arm, trials: list[SeedOutcome]) -> Band:
    results = {trial.seed: trial.result for trial in trials if trial.result}
    # The last point is the first by which every seed had finished, so it is the table's mean.
    count = max((-(-one.steps // one.every) + 1 for one in results.values()), default=0)
    curves = [
        [*one.curve[: -(-one.steps // one.every)], *[one.mean_return] * count][:count]
        for one in results.values()
    ]
    points = [mean_and_error(column) for column in zip(*curves, strict=True)]
    every = next((one.every for one in results.values()), 1)
    return Band(
        variant=arm.spec.name,
        steps=[every * point for point in range(count)],
        mean=[mean for mean, _ in points],
        standard_error=[error for _, error in points],
        seeds={seed: one.curve for seed, one in results.items()},
    )


def _in_effect(spec: AnyAgentSpec) -> dict[str, Any]:
    """With the choices that were left empty filled in, where they apply."""
    fields = flattened(spec.model_dump(mode="json", exclude={"name"})) | {"input": spec.takes}
    if spec.kind == "pixel-agent":
        return fields
    order = "offline" if spec.offline else "online"
    fields["encoder.order"] = order if spec.causal else None
    fields["encoder.discretiser"] = spec.discretiser if spec.takes == "discrete-state" else None
    return fields


def differing(settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    names = dict.fromkeys(name for one in settings for name in one)
    differ = [name for name in names if len({json.dumps(one.get(name)) for one in settings}) > 1]
    return [{name: one[name] for name in differ if name in one} for one in settings]
