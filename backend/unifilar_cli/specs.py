"""A spec, from a preset's name or a file."""

from pathlib import Path

from pydantic import ValidationError

from unifilar._errors import InputError, describe_invalid
from unifilar._specs.presets import PRESETS, preset
from unifilar._specs.run import RunSpec


def load_spec(name: str, **overrides: object) -> RunSpec:
    """Overrides that are None leave the spec's own value."""
    is_file = name not in PRESETS and (name.lower().endswith(".json") or Path(name).is_file())
    spec = _read(Path(name)) if is_file else preset(name)
    return spec.model_copy(update={k: v for k, v in overrides.items() if v is not None})


def _read(path: Path) -> RunSpec:
    try:
        return RunSpec.model_validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except ValidationError as error:
        raise InputError(f"{path} is not a valid spec: {describe_invalid(error)}") from None
