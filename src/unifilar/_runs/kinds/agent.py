"""Train an agent: on symbols and measurements, or on frames."""

from contextlib import AbstractContextManager

from unifilar._agents import (
    AGENT_PRESETS,
    ALGORITHMS,
    PIXEL_PRESETS,
    AgentResult,
    AgentSettings,
    AgentSpec,
    Checkpoints,
    PixelSettings,
    PixelSpec,
    is_on_pixels,
    state_agent,
    summarise_agent,
    train_agent,
)
from unifilar._causal import narrowed
from unifilar._core import Events, InputError, file_names
from unifilar._data import Preview
from unifilar._envs import ForeignScreen, Maker, copies_of
from unifilar._learning import LEARNERS
from unifilar._runs.kind import Resources, RunKind

_OPTIONAL_FILES = (
    *(file_names.MACHINE, file_names.ENCODER, file_names.EXAMPLES, file_names.FEATURES),
    *(file_names.STUDY, "episode-[0-9]-*.png"),
)


def _open(spec: AgentSettings, resources: Resources) -> AbstractContextManager[Maker]:
    return copies_of(resources.source, resources.reading)


def _open_screen(spec: PixelSettings, resources: Resources) -> AbstractContextManager[Maker]:
    return copies_of(resources.source, seen_as=ForeignScreen)


def _run(spec: AgentSpec | PixelSpec, resources: Resources) -> Events:
    make = resources.source
    if make is None:
        spec = spec.model_copy(
            update={"environment": (yield from narrowed(spec.environment, spec.seed))}
        )
        make = spec.build_environment
    checkpoints = Checkpoints(resources.checkpoints, spec, resources.fingerprint)
    yield from train_agent(make, spec, resources.device, checkpoints)


def _modules(spec: AgentSettings) -> list[str]:
    return [spec.algorithm.module, *[LEARNERS[spec.encoder.learner].code.module] * spec.on_machine]


def _is_neural(spec: AgentSettings) -> bool:
    learns = spec.on_machine and LEARNERS[spec.encoder.learner].neural
    return ALGORITHMS[spec.method].neural or learns


def _check_dataset(preview: Preview) -> None:
    if preview.states is None:
        raise InputError("that dataset is a log, and an agent needs a model to act in")


AGENT = RunKind(
    spec=AgentSpec,
    result=AgentResult,
    holds="an agent",
    run=_run,
    summarise=summarise_agent,
    state=state_agent,
    presets=AGENT_PRESETS,
    recognises=lambda fields: (
        bool(fields.keys() & {"method", "input"}) and not is_on_pixels(fields)
    ),
    settings=AgentSettings,
    open=_open,
    check_dataset=_check_dataset,
    neural=_is_neural,
    modules=_modules,
    optional_files=_OPTIONAL_FILES,
)
PIXEL_AGENT = RunKind(
    spec=PixelSpec,
    result=AgentResult,
    holds="an agent",
    run=_run,
    summarise=summarise_agent,
    state=state_agent,
    presets=PIXEL_PRESETS,
    recognises=is_on_pixels,
    settings=PixelSettings,
    open=_open_screen,
    neural=lambda spec: True,
    modules=lambda spec: [spec.algorithm.module],
    optional_files=_OPTIONAL_FILES,
)
