"""Learn an invariant representation, beside its baselines."""

from contextlib import AbstractContextManager, nullcontext

from unifilar._agents import Checkpoints
from unifilar._causal import (
    COMPARE_METHODS,
    MISA_PRESETS,
    FamilySource,
    MisaResult,
    MisaSettings,
    MisaSpec,
    built_in_family,
    own_family,
    state_misa,
    summarise_misa,
)
from unifilar._core import Events, file_names
from unifilar._runs.kind import Resources, RunKind


def _open(spec: MisaSettings, resources: Resources) -> AbstractContextManager[FamilySource]:
    return nullcontext(own_family(resources.source, spec))


def _run(spec: MisaSpec, resources: Resources) -> Events:
    source = resources.source or built_in_family(spec)
    source = source._replace(expert=resources.expert or source.expert)
    checkpoints = Checkpoints(resources.checkpoints, spec, resources.fingerprint)
    return COMPARE_METHODS.load()(source, spec, resources.device, checkpoints)


MISA = RunKind(
    spec=MisaSpec,
    result=MisaResult,
    holds="a representation",
    run=_run,
    summarise=summarise_misa,
    state=state_misa,
    presets=MISA_PRESETS,
    settings=MisaSettings,
    open=_open,
    neural=lambda spec: True,
    modules=lambda spec: [COMPARE_METHODS.module],
    optional_files=(file_names.FAMILY,),
)
