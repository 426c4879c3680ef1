from fastapi import APIRouter

from unifilar import InputError
from unifilar._specs.presets import PRESETS, preset
from unifilar._specs.run import RunSpec
from unifilar_store.runs import NotFoundError

router = APIRouter(prefix="/presets", tags=["presets"])


@router.get("")
def list_presets() -> dict[str, RunSpec]:
    """Every preset, by name."""
    return PRESETS


@router.get("/{name}")
def get_preset(name: str) -> RunSpec:
    """A spec, ready to post."""
    try:
        return preset(name)
    except InputError as error:
        raise NotFoundError(error) from None
