"""Routes for presets, which are ready-made specs, and for the methods and durations of specs."""

from typing import Annotated

from fastapi import APIRouter, Body, Request

from unifilar._agents import is_pixel_method
from unifilar._core import InputError
from unifilar._runs import PRESETS, AnySpec, PresetKind, estimate_duration, load_preset
from unifilar_server.schema import ResponseBody
from unifilar_store.errors import NotFoundError

router = APIRouter(tags=["presets"])


class PresetGuide(ResponseBody):
    about: str
    """A description of what the preset demonstrates."""
    seconds: float
    """Its approximate duration on one CPU core, once a worker has claimed it."""


class DurationEstimate(ResponseBody):
    runs: int
    """The number of runs that the spec would queue."""
    seconds: float
    """Their total duration on one CPU core. It is rough, and may be off by a factor of several."""


@router.get("/presets")
def list_presets(kind: PresetKind = "machine") -> dict[str, AnySpec]:
    """Return the spec of each preset of one kind, by name."""
    specs = {name: load_preset(name) for name in PRESETS}
    return {name: spec for name, spec in specs.items() if kind in (spec.kind, "all")}


@router.get("/preset-guides")
def list_preset_guides() -> dict[str, PresetGuide]:
    """Return what each preset demonstrates and how long it takes, by name."""
    return {
        name: PresetGuide(about=preset.description, seconds=preset.seconds)
        for name, preset in PRESETS.items()
    }


@router.get("/presets/{name}")
def get_preset(name: str) -> AnySpec:
    """Return a preset's spec, which can be posted unchanged to `/runs` or `/experiments`."""
    try:
        spec: AnySpec = load_preset(name)
    except InputError as error:
        raise NotFoundError(error) from None
    return spec


@router.post("/estimate")
def estimate_spec(spec: Annotated[AnySpec, Body()]) -> DurationEstimate:
    """Estimate how long a run or an experiment would take, from the most similar preset."""
    runs, seconds = estimate_duration(spec)
    return DurationEstimate(runs=runs, seconds=seconds)


@router.get("/methods")
def list_methods(request: Request) -> dict[str, list[str]]:
    """List the RL algorithms that this service may run, for each kind of run that trains one."""
    methods = request.app.state.methods
    return {
        "agent": [name for name in methods if not is_pixel_method(name)],
        "pixel-agent": [name for name in methods if is_pixel_method(name)],
    }
