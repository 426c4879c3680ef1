"""A spec, from a preset's name or a file."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from unifilar._core.errors import InputError, describe_invalid
from unifilar._experiments.spec import ExperimentSpec
from unifilar._learning.presets import PRESETS, preset
from unifilar._learning.spec import DiscretiserName, RunSpec
from unifilar._runs.registry import AnySpec


def load_spec(
    name: str, seed: int | None = None, discretiser: DiscretiserName | None = None
) -> AnySpec:
    """What is None leaves the spec's own value. An experiment is run on that one seed."""
    is_file = name not in PRESETS and (name.lower().endswith(".json") or Path(name).is_file())
    spec = _read(Path(name)) if is_file else preset(name)
    if discretiser is not None and not isinstance(spec, RunSpec):
        raise InputError(
            "--discretiser is for a run that learns a machine; set encoder.discretiser"
        )
    changes: dict[str, Any] = {"seed": seed, "discretiser": discretiser}
    if isinstance(spec, ExperimentSpec):
        changes = {"seeds": None if seed is None else [seed]}
    return spec.model_copy(update={k: v for k, v in changes.items() if v is not None})


def _read(path: Path) -> AnySpec:
    try:
        spec: AnySpec = TypeAdapter(AnySpec).validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except ValidationError as error:
        raise InputError(f"{path} is not a valid spec: {describe_invalid(error)}") from None
    return spec
