"""The versions of the code and the libraries that a run uses."""

import platform
from functools import cache
from importlib.metadata import distributions, version
from typing import Any

from unifilar._core import compute_source_digest


@cache
def get_package_versions() -> dict[str, str]:
    """Return the version of every installed package, since any may hold a user's environment.

    The fork server fills the cache as it imports its libraries, so a later upgrade on the disk does
    not change the record.
    """
    # If a name occurs twice, Python imports the first, so the first must overwrite the others.
    installed = reversed([dist.metadata for dist in distributions()])
    return dict(sorted({x["Name"]: x["Version"] for x in installed if "Name" in x}.items()))


def get_provenance() -> dict[str, Any]:
    """Describe the software of this process, to be stored with its run."""
    return {
        "version": version("unifilar"),
        "source": compute_source_digest(),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": get_package_versions(),
    }
