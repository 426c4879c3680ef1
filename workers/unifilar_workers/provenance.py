"""The code and the libraries that a run is done with."""

import hashlib
import platform
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any

import unifilar


def current_provenance() -> dict[str, Any]:
    """Asked as the libraries are loaded, so that a later upgrade on the disk does not change it."""
    root, source = Path(unifilar.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        source.update(path.relative_to(root).as_posix().encode() + b"\0" + path.read_bytes())
    # Any package may hold a user's environment. The first of a name is the one that is imported.
    packages = {one.name: one.version for one in reversed(list(distributions())) if one.name}
    return {
        "version": version("unifilar"),
        "source": source.hexdigest(),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": dict(sorted(packages.items())),
    }
