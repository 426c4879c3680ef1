"""The kind of run that learns a machine, and evaluates its policies if there is an environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from unifilar._agents import CLUSTERED_PLAY, evaluate_policies
from unifilar._causal import select_causal_features
from unifilar._core import Artifact, Events, InputError, Progress, RunFinished, Stage, file_names
from unifilar._data import (
    Preview,
    RawEpisodes,
    TabularPomdp,
    machine_to_pomdp,
    parse_reading_options,
    read_object,
)
from unifilar._envs import (
    DEFAULT_CLUSTERS,
    Environment,
    EnvironmentSpaces,
    ModelEnv,
    PixelRun,
    is_environment,
    open_environment,
)
from unifilar._learning import (
    CUSTOM_LEARNER_PREFIX,
    LEARNERS,
    MACHINE_PRESETS,
    CollectionSettings,
    LearningSettings,
    Result,
    RunSpec,
    attach_offline_policy,
    check_min_steps,
    describe_machine_result,
    learn_machine,
    summarise_machine,
)
from unifilar._machines import Generator, Machine
from unifilar._runs.kind import Resources, RunKind


@contextmanager
def _open(spec: LearningSettings, resources: Resources) -> Iterator[RawEpisodes | Environment]:
    """Turn the caller's source into episodes or an environment.

    The source may be a log, a model or its file, a saved pixel agent, or an environment. An
    environment is closed afterwards only if it was made here.
    """
    source, reading = resources.source, parse_reading_options(resources.reading)
    is_agent = isinstance(source, str | PathLike) and Path(source).suffix == ".safetensors"
    if not (is_agent or is_environment(source) or isinstance(source, Machine | Generator)):
        data = read_object(source, reading, resources.inputs)
        sets_collection = spec.collection != CollectionSettings() and not isinstance(spec, RunSpec)
        if isinstance(data, RawEpisodes) and sets_collection:
            raise InputError("A log is used whole; steps and episodes apply only to environments.")
        yield ModelEnv(data) if isinstance(data, TabularPomdp) else data
    elif resources.reading or resources.inputs is not None:
        option = next(iter(resources.reading), "inputs")
        raise InputError(f"The option {option} applies to logs only.")
    elif is_agent:
        if not Path(source).is_file():
            raise InputError(f"There is no file {source}.")
        yield CLUSTERED_PLAY.load()(Path(source).read_bytes(), spec, DEFAULT_CLUSTERS)
    elif isinstance(source, Machine | Generator):
        yield ModelEnv(machine_to_pomdp(source))
    else:
        with open_environment(source) as environment:
            yield environment


def _run(spec: RunSpec, resources: Resources) -> Events:
    """Learn a machine, and then evaluate its policies in the environment or on the log."""
    source, encoder = resources.source, resources.files.get(file_names.ENCODER)
    if spec.encoder.from_run and encoder is None:
        raise InputError("encoder.from_run names a run of a service. Use --encoder FOLDER here.")
    if encoder is not None and spec.learner != "rnn":
        raise InputError(f"A saved encoder needs the learner rnn, not {spec.learner}.")
    if spec.learner.startswith(CUSTOM_LEARNER_PREFIX) and resources.learner is None:
        raise InputError(f"The learner {spec.learner} is known only to the program that gave it.")
    if source is None:
        source = yield from _build_source(spec, resources.files.get(file_names.AGENT))
    learned = yield from learn_machine(source, spec, resources.device, encoder, resources.learner)
    result = learned.result
    if isinstance(source, Environment):
        if spec.learner == "rnn":
            spaces = EnvironmentSpaces.describe(source)
            yield Artifact(file_names.SPACES, spaces.model_dump_json().encode())
        result = yield from evaluate_policies(learned, spec, source, resources.device)
    elif learned.policies:
        result = yield from attach_offline_policy(learned, spec.seed)
    yield RunFinished(result)


def _build_source(spec: RunSpec, agent: bytes | None) -> Stage[RawEpisodes | Environment]:
    """Build the spec's environment, or collect the clustered states of its pixel agent."""
    if isinstance(spec.environment, PixelRun) and agent is not None:
        yield Progress("Collecting the agent's states")
        return CLUSTERED_PLAY.load()(agent, spec, spec.environment.clusters)
    return (yield from select_causal_features(spec.environment, spec.seed)).build(spec.seed)


def _preload_modules(spec: LearningSettings) -> list[str]:
    return [LEARNERS[spec.learner].code.module] if spec.learner in LEARNERS else []


def _check_dataset(preview: Preview) -> None:
    if preview.format == "transitions":
        raise InputError(
            "That dataset is a transition table. If its rows form episodes, read it again "
            "with its features as the option observation."
        )
    if preview.ambiguity:
        raise InputError(f"{preview.ambiguity} Read that dataset again with the option.")
    if preview.steps is not None:
        check_min_steps(preview.steps)


MACHINE = RunKind(
    spec=RunSpec,
    result=Result,
    description="a learned machine",
    run=_run,
    summarise=summarise_machine,
    format_result=describe_machine_result,
    presets=MACHINE_PRESETS,
    settings=LearningSettings,
    open_source=_open,
    check_dataset=_check_dataset,
    uses_torch=lambda spec: spec.neural,
    preload_modules=_preload_modules,
    optional_files=(
        *map(file_names.heatmap, ("reward", "predictive")),
        *(file_names.EXAMPLES, file_names.EPISODES, file_names.FRAMES, file_names.POLICY),
        *(file_names.FEATURES, file_names.ENCODER, file_names.GENERATOR, file_names.BELIEFS),
        *(file_names.SPACES, file_names.SERIES),
    ),
)
