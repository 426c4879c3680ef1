"""The main job: learn a machine, and act on it where there is an environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from unifilar._agents import CLUSTERED_PLAY, with_returns
from unifilar._causal import narrowed
from unifilar._core import Events, Finished, InputError, Progress, Stage, file_names
from unifilar._data import Model, Preview, RawEpisodes, model_of, read_object, reading_of
from unifilar._envs import (
    USUAL_CLUSTERS,
    Environment,
    ModelEnv,
    PixelRun,
    is_environment,
    one_environment,
)
from unifilar._learning import (
    LEARNERS,
    MACHINE_PRESETS,
    OWN_PREFIX,
    Collection,
    LearningSettings,
    Result,
    RunSpec,
    check_enough,
    learn_machine,
    stated,
    summarise_machine,
    with_policy,
)
from unifilar._machines import Generator, Machine
from unifilar._runs.kind import Resources, RunKind


@contextmanager
def _open(spec: LearningSettings, resources: Resources) -> Iterator[RawEpisodes | Environment]:
    """An environment is closed afterwards only if it was made here."""
    source, reading = resources.source, reading_of(resources.reading)
    is_agent = isinstance(source, str | PathLike) and Path(source).suffix == ".safetensors"
    if not (is_agent or is_environment(source) or isinstance(source, Machine | Generator)):
        read = read_object(source, reading, resources.inputs)
        played = spec.collection != Collection() and not isinstance(spec, RunSpec)
        if isinstance(read, RawEpisodes) and played:
            raise InputError("a log is taken whole; steps and episodes are for what can be played")
        yield ModelEnv(read) if isinstance(read, Model) else read
    elif resources.reading or resources.inputs is not None:
        raise InputError(f"{next(iter(resources.reading), 'inputs')} applies to logs only")
    elif is_agent:
        if not Path(source).is_file():
            raise InputError(f"there is no file {source}")
        yield CLUSTERED_PLAY.load()(Path(source).read_bytes(), spec, USUAL_CLUSTERS)
    elif isinstance(source, Machine | Generator):
        yield ModelEnv(model_of(source))
    else:
        with one_environment(source) as environment:
            yield environment


def _run(spec: RunSpec, resources: Resources) -> Events:
    source, encoder = resources.source, resources.files.get(file_names.ENCODER)
    if spec.encoder.from_run and encoder is None:
        raise InputError("encoder.from_run names a run of a service; here, use --encoder FOLDER")
    if encoder is not None and spec.learner != "rnn":
        raise InputError(f"a saved encoder needs the learner rnn, not {spec.learner}")
    if spec.learner.startswith(OWN_PREFIX) and resources.learner is None:
        raise InputError(f"the learner {spec.learner} is known only to the program that gave it")
    if source is None:
        source = yield from _built(spec, resources.files.get(file_names.AGENT))
    learnt = yield from learn_machine(source, spec, resources.device, encoder, resources.learner)
    if isinstance(source, Environment):
        yield Finished((yield from with_returns(learnt, spec, source, resources.device)))
    elif learnt.policies:
        yield Finished((yield from with_policy(learnt.result, learnt.fit, learnt.policies[0])))
    else:
        yield Finished(learnt.result)


def _built(spec: RunSpec, agent: bytes | None) -> Stage[RawEpisodes | Environment]:
    if isinstance(spec.environment, PixelRun) and agent is not None:
        yield Progress("Collecting the agent's states")
        return CLUSTERED_PLAY.load()(agent, spec, spec.environment.clusters)
    return (yield from narrowed(spec.environment, spec.seed)).build(spec.seed)


def _modules(spec: LearningSettings) -> list[str]:
    own = spec.learner not in LEARNERS
    return [] if own else [LEARNERS[spec.learner].code.module]


def _check_dataset(preview: Preview) -> None:
    if preview.format == "transitions":
        raise InputError(
            "that dataset is a transition table. If its rows form episodes, read it again "
            "with its features as the option observation"
        )
    if preview.ambiguity:
        raise InputError(f"{preview.ambiguity}. Read that dataset again with the option")
    if preview.steps is not None:
        check_enough(preview.steps)


MACHINE = RunKind(
    spec=RunSpec,
    result=Result,
    holds="a learned machine",
    run=_run,
    summarise=summarise_machine,
    state=stated,
    presets=MACHINE_PRESETS,
    settings=LearningSettings,
    open=_open,
    check_dataset=_check_dataset,
    neural=lambda spec: spec.neural,
    modules=_modules,
    optional_files=(
        *map(file_names.heatmap, ("reward", "predictive")),
        *(file_names.EXAMPLES, file_names.EPISODES, file_names.FRAMES, file_names.POLICY),
        *(file_names.FEATURES, file_names.ENCODER, file_names.GENERATOR, file_names.BELIEFS),
    ),
)
