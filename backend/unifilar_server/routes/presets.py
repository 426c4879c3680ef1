from typing import Literal

from fastapi import APIRouter

from unifilar import InputError
from unifilar._learning.presets import PRESETS, preset
from unifilar._runs.guides import GUIDES, Guide
from unifilar._runs.registry import AnySpec
from unifilar_store.errors import NotFoundError

router = APIRouter(tags=["presets"])


@router.get("/presets")
def list_presets(
    kind: Literal[
        "machine", "agent", "pixel-agent", "invariance", "misa", "experiment", "all"
    ] = "machine",
) -> dict[str, AnySpec]:
    """The presets of one kind, by name."""
    return {name: spec for name, spec in PRESETS.items() if kind in (spec.kind, "all")}


@router.get("/preset-guides")
def list_guides() -> dict[str, Guide]:
    """What each preset shows, and how long it takes."""
    return GUIDES


@router.get("/presets/{name}")
def get_preset(name: str) -> AnySpec:
    """A spec, ready to post."""
    try:
        return preset(name)
    except InputError as error:
        raise NotFoundError(error) from None
