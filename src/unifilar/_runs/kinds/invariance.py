"""Find the causal features."""

from contextlib import AbstractContextManager, nullcontext

from unifilar._causal import (
    FIND_FEATURES,
    INVARIANCE_PRESETS,
    IcpSettings,
    InvarianceResult,
    InvarianceSpec,
    state_features,
    summarise_features,
)
from unifilar._core import Events, Finished, InputError
from unifilar._data import Preview, Transitions, reading_of, transitions_of
from unifilar._envs import USUAL_ROWS, played_at_random
from unifilar._runs.kind import Resources, RunKind


def _open(spec: IcpSettings, resources: Resources) -> AbstractContextManager[Transitions]:
    source, reading = resources.source, reading_of(resources.reading)
    if isinstance(source, list | tuple):
        source = played_at_random(source, USUAL_ROWS, spec.seed)
    return nullcontext(
        source if isinstance(source, Transitions) else transitions_of(source, reading)
    )


def _run(spec: InvarianceSpec, resources: Resources) -> Events:
    yield Finished((yield from FIND_FEATURES.load()(spec, resources.source)))


def _check_dataset(preview: Preview) -> None:
    if preview.format not in ("transitions", "table", "parquet"):
        raise InputError("that dataset is no table, and this run needs a transition table")


INVARIANCE = RunKind(
    spec=InvarianceSpec,
    result=InvarianceResult,
    holds="causal features",
    run=_run,
    summarise=summarise_features,
    state=state_features,
    presets=INVARIANCE_PRESETS,
    settings=IcpSettings,
    open=_open,
    check_dataset=_check_dataset,
    modules=lambda spec: [FIND_FEATURES.module],
    has_curves=False,
)
