"""The spec of an experiment, and its expansion into arms.

An *arm* is one variant with one combination of values from the grid. Each arm runs on every seed,
and gives one row of the table. Users' messages call an arm a variant.
"""

import json
import math
from collections import Counter
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, JsonValue, PlainSerializer, field_validator, model_validator

from unifilar._agents import AgentSettings, AgentSpec, PixelSettings, PixelSpec, is_on_pixels
from unifilar._core import (
    MAX_SEED,
    REDACTED,
    InputError,
    Name,
    Spec,
    limits,
    redact,
    validate_fields,
)
from unifilar._learning import LearningSettings, RunSpec
from unifilar._migrations import upgrade_arm_settings

Settings = dict[str, JsonValue]
# Every dump of a field with this serialiser hides its credentials.
_REDACTING = PlainSerializer(lambda settings: redact_settings(settings))
_GridValues = Annotated[list[JsonValue], Field(min_length=1)]
_Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Seeds = (
    Annotated[int, Field(ge=1, le=limits.MAX_SEEDS, strict=True)]
    | Annotated[list[_Seed], Field(min_length=1, max_length=limits.MAX_SEEDS)]
)

MIXED_VERSIONS_WARNING = (
    "The runs of this experiment were computed by different versions of Unifilar. They have the "
    "same settings, but an algorithm, or the meaning of an empty setting, may have changed, so "
    "they may not be comparable. Run the experiment again from scratch before you publish it."
)

_MAX_NAME_LENGTH, _MAX_NESTING = 200, 8
_ArmSpec = LearningSettings | AgentSettings | PixelSettings
# For each kind of run that can be compared, this holds its spec with and without an environment.
_SPEC_CLASSES: dict[str, tuple[type[_ArmSpec], type[_ArmSpec]]] = {
    "machine": (RunSpec, LearningSettings),
    "agent": (AgentSpec, AgentSettings),
    "pixel-agent": (PixelSpec, PixelSettings),
}


class PublishedScore(Spec):
    """A published mean and standard error, which are shown beside the measured ones."""

    mean: float
    error: float | None = Field(default=None, ge=0)


class Variant(Spec):
    """One of the configurations that an experiment compares."""

    name: Name | None = None
    """The name in the table. By default it is made from the settings."""
    settings: Annotated[Settings, _REDACTING] = Field(default={})
    """The fields that override the base."""
    paper: PublishedScore | None = None


class Arm(NamedTuple):
    """A variant with one combination from the grid, expanded to a full spec.

    Attributes:
        spec: The spec of its runs, which carries the arm's name.
        paper: A published score to show beside its result.
        source: If the spec has no environment, the name of the caller's own file or object.
        explicit_settings: The fields that the experiment sets. The rest of the spec is defaults.
    """

    spec: _ArmSpec
    paper: PublishedScore | None
    source: str | None
    explicit_settings: Settings

    def with_stored_defaults(self, stored_spec: Settings) -> "Arm":
        """Take the defaults from the full spec that this arm had when the experiment began."""
        fields = _merge(stored_spec, self.explicit_settings) | {"name": self.spec.name, "seed": 0}
        return self._replace(spec=validate_fields(type(self.spec), upgrade_arm_settings(fields)))


class ExperimentSpec(Spec):
    """Run every variant, with every combination of values from the grid, on every seed."""

    version: Literal[1] = 1
    kind: Literal["experiment"] = "experiment"
    name: Name = "Untitled experiment"
    note: str = Field(default="", max_length=2_000)
    """This text is shown above the results."""
    seeds: Seeds = 10
    """The number of seeds, which count from 0, or a list of seeds."""
    steps: int | None = Field(default=None, ge=1)
    """The number of environment steps in each run, unless a variant or the grid sets it."""
    base: Annotated[Settings, _REDACTING] = Field(default={})
    """The fields that the specs of all runs share."""
    variants: list[Variant] = Field(default=[], max_length=limits.MAX_VARIANTS)
    grid: Annotated[dict[str, _GridValues], _REDACTING] = Field(default={})
    """The values to try for each setting. A nested one is written as environment.layout."""

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds

    def arms(self) -> list[Arm]:
        """Expand the variants and the grid. The grid varies fastest.

        Raises:
            InputError: If there are too many arms or runs, or an arm's spec is invalid.
        """
        variants = self.variants or [Variant()]
        num_arms = len(variants) * math.prod(map(len, self.grid.values()))
        _check_limit(num_arms, limits.MAX_VARIANTS, "variants")
        _check_limit(num_arms * len(self.seed_list), limits.MAX_EXPERIMENT_RUNS, "runs")
        points = [dict(zip(self.grid, row, strict=True)) for row in product(*self.grid.values())]
        labelled = [*points, *(variant.settings for variant in variants if not variant.name)]
        paths = {path for x in labelled for path in flatten_settings(redact_settings(x))}
        names = _shorten_paths(paths)
        pairs = product(variants, points)
        return [self._make_arm(number, *pair, names) for number, pair in enumerate(pairs, 1)]

    def with_more_seeds(self, more: Seeds) -> "ExperimentSpec":
        """Return a copy with these seeds added. A count adds the lowest seeds that are unused."""
        seeds = self.seed_list
        if isinstance(more, int):
            more = [seed for seed in range(len(seeds) + more) if seed not in seeds][:more]
        _check_limit(len(seeds) + len(more), limits.MAX_SEEDS, "seeds")
        return validate_fields(ExperimentSpec, {**dict(self), "seeds": seeds + more})

    def _make_arm(
        self, number: int, variant: Variant, grid_point: Settings, names: dict[str, str]
    ) -> Arm:
        """Merge the base, the variant and the grid point in that order, and validate the spec.

        `names` holds what the arm's name calls each setting, by its path.
        """
        labels = [variant.name or _make_label(variant.settings, names)]
        labels.append(_make_label(grid_point, names))
        # Variants that differ only in a credential need something else to tell them apart.
        if REDACTED in "".join(labels):
            labels.append(f"variant {number}")
        name = ", ".join(filter(None, labels))[:_MAX_NAME_LENGTH] or self.name

        def apply_overrides(base: Settings) -> dict[str, Any]:
            return _merge(_merge(_merge({}, base), variant.settings), grid_point)

        kind = _infer_arm_kind(apply_overrides(self.base))
        steps_path = "collection.steps" if kind == "machine" else "steps"
        fields = apply_overrides(self.base | ({steps_path: self.steps} if self.steps else {}))
        if "seed" in fields:
            raise InputError("A variant has no seed of its own; list the seeds in `seeds`.")
        source = fields.pop("environment") if isinstance(fields.get("environment"), str) else None
        with_environment, without_environment = _SPEC_CLASSES[kind]
        spec_class = with_environment if source is None else without_environment
        try:
            spec = validate_fields(spec_class, {**upgrade_arm_settings(fields), "name": name})
        except InputError as error:
            raise InputError(f"Variant {name!r}: {error}") from None
        return Arm(spec, variant.paper, source, fields)

    @field_validator("seeds")
    @classmethod
    def _check_seeds(cls, seeds: Seeds) -> Seeds:
        if isinstance(seeds, list) and len(set(seeds)) < len(seeds):
            raise ValueError(f"The seed {Counter(seeds).most_common(1)[0][0]} would count twice.")
        return seeds

    @model_validator(mode="after")
    def _check_arms(self) -> Self:
        try:
            json.dumps(self.model_dump(), allow_nan=False, ensure_ascii=False).encode()
        except ValueError:
            raise ValueError("A setting holds broken text or a non-finite number.") from None
        arms = self.arms()
        if len(arms) > len(self.variants) and any(variant.paper for variant in self.variants):
            raise ValueError("A paper's score is for one variant, so it cannot go with a grid.")
        if len({arm.spec.kind == "machine" for arm in arms}) > 1:
            raise ValueError(
                "Some variants learn a machine and some train an agent. To compare learners, "
                'put "kind": "machine" in the base.'
            )
        name, count = Counter(arm.spec.name for arm in arms).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} variants are named {name!r}. Each needs a name of its own.")
        return self


def _check_limit(count: int, limit: int, noun: str) -> None:
    """Raise `InputError` if the experiment has more than `limit` of what `noun` names."""
    if count > limit:
        amount = f"{count:,}" if count < 10**9 else "billions of"
        raise InputError(f"The experiment would have {amount} {noun}; the limit is {limit:,}.")


def _infer_arm_kind(fields: dict[str, Any]) -> str:
    """Return the field `kind`, or else the kind that the other fields imply."""
    agent_kind = "pixel-agent" if is_on_pixels(fields) else "agent"
    kind = fields.get("kind", "machine" if "learner" in fields else agent_kind)
    if str(kind) not in _SPEC_CLASSES:
        raise InputError(f"An experiment compares runs of the kinds {', '.join(_SPEC_CLASSES)}.")
    return str(kind)


def _merge(base: dict[str, Any], overrides: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Merge settings recursively. A key `a.b` in `overrides` means the field `b` of `a`.

    An environment with a different `kind` replaces the one in `base` instead of updating it.
    """
    if depth > _MAX_NESTING:
        raise InputError("The settings are nested too deeply.")
    merged = dict(base)
    for path, value in overrides.items():
        name, _, rest = path.partition(".")
        new, old = {rest: value} if rest else value, merged.get(name)
        if isinstance(new, dict):
            old = old if isinstance(old, dict) else {}
            if name == "environment" and new.get("kind", old.get("kind")) != old.get("kind"):
                old = {}
            new = _merge(old, new, depth + 1)
        merged[name] = new
    return merged


def redact_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Hide the credentials in a Gymnasium environment's arguments, under nested or dotted keys."""

    def redact_value(path: str, value: Any) -> Any:
        if "arguments" in path.split("."):
            return redact(value, path)
        if isinstance(value, list):
            return [redact_value(path, item) for item in value]
        return redact_settings(value) if isinstance(value, dict) else value

    return {path: redact_value(path, value) for path, value in settings.items()}


def flatten_settings(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested dicts into one dict with dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        path = prefix + name
        flat |= flatten_settings(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return flat


def _shorten_paths(paths: set[str]) -> dict[str, str]:
    """Map each dotted path to its last part, or to itself if another path has that last part."""
    last_parts = {path: path.rpartition(".")[2] for path in paths}
    counts = Counter(last_parts.values())
    return {path: part if counts[part] == 1 else path for path, part in last_parts.items()}


def _make_label(settings: Settings, names: dict[str, str]) -> str:
    """Describe settings briefly, as in "method drqn, layout 2"."""
    return ", ".join(
        f"{names[path]} {value if isinstance(value, str) else json.dumps(value)}"
        for path, value in flatten_settings(redact_settings(settings)).items()
    )
