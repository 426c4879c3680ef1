"""What the specs of all agents share: a method, and overrides of its hyperparameters."""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self, cast

from pydantic import BeforeValidator, Field, create_model, model_validator

from unifilar._agents.core.algorithm import Defaults
from unifilar._agents.hyperparameters import Hyperparameters, merge_settings
from unifilar._agents.methods import (
    CLASS_PATH_PATTERN,
    METHODS,
    Input,
    Method,
    describe_default,
    find_defaults,
    load_algorithm,
    name_method,
)
from unifilar._core import (
    MAX_SEED,
    Name,
    RunSettings,
    Spec,
    validate_fields,
)
from unifilar._envs import Budget
from unifilar._migrations import upgrade_agent_spec

_TRAINING_GROUP = {"group": "training"}
# These losses reach the encoder only if `q_gradient` is set.
_HEAD_LOSSES = {"q", "policy", "value", "entropy"}


def make_overrides(
    config: type[Spec], prefix: str, methods: Mapping[str, Method], omit: Collection[str] = ()
) -> Any:
    """Return a model with the fields of `config`, each of which is null unless a spec sets it.

    Args:
        config: A group of hyperparameters.
        prefix: The group's path, such as "memory.".
        methods: The methods whose defaults the descriptions list.
        omit: The fields that do not apply to this kind of run.
    """
    fields: dict[str, Any] = {}
    for name, field in config.model_fields.items():
        if name not in omit:
            kind: Any = field.annotation
            description = (
                f"{field.description}{describe_default(prefix + name, field.default, methods)}"
            )
            constrained = Annotated[kind, Field(), *field.metadata]
            # These are for the dashboard's forms.
            hints: dict[str, Any] = {"placeholder": "default"} | ({} if prefix else _TRAINING_GROUP)
            if name == "losses":
                layers = (x for method in methods.values() for x in method.defaults.values())
                hints["keys"] = sorted({key for x in layers for key in x.get("losses", ())})
                description += ' An example is {"reward": 0.5}. The other weights are kept.'
            fields[name] = (
                constrained | None,
                Field(None, title=field.title, description=description, json_schema_extra=hints),
            )
    on_pixels = any(method.on_pixels for method in methods.values())
    name = f"{'Pixel' * on_pixels}{config.__name__.removesuffix('Config')}Overrides"
    # This model has no source. Searching for its docstrings would make pydantic scan every loaded
    # module for each frame of the stack, which takes seconds once torch is loaded.
    options = {"use_attribute_docstrings": False}
    model = create_model(
        name, __base__=Spec, __doc__=config.__doc__, __cls_kwargs__=options, **fields
    )
    # Its subclasses do have docstrings.
    model.model_config["use_attribute_docstrings"] = True
    return model


def make_method_type(methods: Mapping[str, Method]) -> Any:
    """Return the type of a spec's `method`: a built-in name, or the path of a user's class."""

    def check(method: Any) -> Any:
        name = name_method(method)
        if not isinstance(name, str) or not (
            name in methods or re.fullmatch(CLASS_PATH_PATTERN, name)
        ):
            raise ValueError(
                f"The method must be {', '.join(methods)}, or a subclass of unifilar.rl.Algorithm, "
                "which a spec names as module:Class."
            )
        return name

    return Annotated[str, BeforeValidator(check), Field(json_schema_extra={"examples": [*methods]})]


class TrainingSettings(RunSettings):
    """The base class of the settings of a run that trains an agent."""

    name: Name = "Untitled agent"
    """The name of the run."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    """The random seed of the environments, of training and of evaluation."""
    method: str

    @property
    def defaults(self) -> Defaults:
        """The method's default hyperparameters for each input that it supports."""
        return find_defaults(self.method) or load_algorithm(self.method).defaults

    @property
    def takes(self) -> Input:
        """The agent's input, with the method's default filled in."""
        return cast(Input, next(iter(self.defaults)))

    @property
    def uses_torch(self) -> bool:
        return self.method not in METHODS or METHODS[self.method].neural

    @property
    def hyperparameters(self) -> Hyperparameters:
        """The method's defaults, overridden by the fields that this spec sets."""
        overrides = _keep_known(self.model_dump(exclude_none=True), Hyperparameters)
        fields = merge_settings(self._default_hyperparameters(), overrides)
        config = validate_fields(Hyperparameters, fields)
        if config.sampler == "latest" and "train_freq" not in overrides:
            # An on-policy learner uses each step once, after the burn-in of its sequence.
            rollout = config.sequence_length - config.burn_in - 1
            return config.model_copy(update={"train_freq": config.num_envs * rollout})
        return config

    @abstractmethod
    def budget(self, max_steps: int) -> Budget:
        """Return the training budget, given the step at which episodes are truncated."""

    def _default_hyperparameters(self) -> Mapping[str, Any]:
        return self.defaults[self.takes]

    def _check_method(self) -> None:
        """Raise `ValueError` if the hyperparameters conflict."""
        config = self.hyperparameters
        trains_state = any(x for name, x in config.losses.items() if name not in _HEAD_LOSSES)
        if "q" in config.losses and not (config.encoder.q_gradient or trains_state):
            raise ValueError(
                "No loss trains the encoder. Set encoder.q_gradient, or give a prediction loss a "
                "weight above 0."
            )

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, fields: Any) -> Any:
        return upgrade_agent_spec(fields, cls.model_fields["kind"].default)

    @model_validator(mode="after")
    def _check_if_method_is_known(self) -> Self:
        """Check the combination of settings, unless it depends on a class that is not imported."""
        if find_defaults(self.method) is not None:
            self._check_method()
        return self


def _keep_known(fields: dict[str, Any], config: type[Spec]) -> dict[str, Any]:
    """Return the nested fields that are hyperparameters."""
    kept = {}
    for name in fields.keys() & config.model_fields.keys():
        default = config.model_fields[name].default
        is_group = isinstance(default, Spec)
        kept[name] = _keep_known(fields[name], type(default)) if is_group else fields[name]
    return kept
