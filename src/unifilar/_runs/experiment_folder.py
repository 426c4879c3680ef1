"""The folder that holds an experiment's runs, so that the experiment can be resumed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from unifilar._agents import METHODS
from unifilar._core import Record, compute_source_digest, file_names
from unifilar._envs import is_environment
from unifilar._experiments import MIXED_VERSIONS_WARNING, Arm, redact_settings
from unifilar._migrations import find_pickle_digest
from unifilar._runs.folders import FINGERPRINT_FILE
from unifilar._runs.registry import KINDS
from unifilar._runs.requests import RunRequest


class _Manifest(Record):
    """The contents of `variants.json`."""

    version: Literal[1] = 1
    written: list[dict[str, Any]]
    """For each arm, the settings that the user wrote, without credentials."""
    resolved: list[dict[str, Any]]
    """For each arm, its spec with every default filled in."""
    libraries: dict[str, str]
    """For each run's folder, the digest of the library's source code that computed it."""


class ExperimentFolder:
    """Saves each run of an experiment in a subfolder, and reuses those that have finished.

    A manifest records the defaults that the experiment began with, since an upgrade may change
    them, and the version of the library that computed each run.

    Attributes:
        arms: The arms to run. They have the stored defaults if the user's settings are unchanged.
            If any arm changed, all get the current defaults, so that a table never mixes two sets.
    """

    def __init__(self, path: Path, arms: list[Arm]) -> None:
        self._path, self._digest = path, compute_source_digest()
        self._written = [redact_settings(arm.explicit_settings) for arm in arms]
        self._resolved = [arm.spec.model_dump(mode="json") for arm in arms]
        self.arms, self._digests = arms, dict[str, str]()
        self._fingerprints: dict[str | int, str | None] = {}
        self._used_digests, self._reused_environments = set[str | None](), set[str]()
        self._reused_methods = set[str]()
        with suppress(FileNotFoundError, ValueError):
            manifest = _Manifest.model_validate_json((path / "variants.json").read_bytes())
            self._digests = manifest.libraries
            if manifest.written == self._written:
                self.arms = list(map(Arm.with_stored_defaults, arms, manifest.resolved))
                self._resolved = manifest.resolved
        path.mkdir(exist_ok=True)
        self._save_manifest()

    def load_or_run(
        self, request: RunRequest, arm: int, run: Callable[[RunRequest, Path], bytes]
    ) -> bytes:
        """Return the `result.json` of one of an arm's runs.

        Unless it has already finished, `run` is called to execute it in its subfolder.
        """
        name, source = f"variant-{arm}-seed-{request.spec.seed}", self.arms[arm].source
        if (key := source or arm) not in self._fingerprints:
            self._fingerprints[key] = request.fingerprint_source()
        old_digest = find_pickle_digest(request.resources.source, self._path / name)
        resources = replace(request.resources, fingerprint=old_digest or self._fingerprints[key])
        request = replace(request, resources=resources)
        if not (content := _load_finished_result(request, self._path / name)):
            content = run(request, self._path / name)
            self._digests[name] = self._digest
            self._save_manifest()
        else:
            if is_environment(resources.source):
                self._reused_environments.add(str(source))
            if (method := getattr(request.spec, "method", None)) and method not in METHODS:
                self._reused_methods.add(method)
        self._used_digests.add(self._digests.get(name))
        return content

    def warnings(self) -> Iterator[str]:
        """Yield warnings if the reused runs may come from another environment or other code."""
        if names := ", ".join(sorted(self._reused_environments)):
            yield (
                f"The finished runs in {self._path} were reused, because random play shows no "
                f"change in {names}. If that code has changed, the results are out of date: "
                "choose another folder."
            )
        if names := ", ".join(sorted(self._reused_methods)):
            yield (
                f"The finished runs of {names} in {self._path} were reused. If that code has "
                "changed, the results are out of date: choose another folder."
            )
        if len(self._used_digests) > 1:
            yield f"{MIXED_VERSIONS_WARNING} To do so, choose another folder."

    def _save_manifest(self) -> None:
        """Write `variants.json` atomically, so that an interruption cannot damage it."""
        manifest = _Manifest(
            written=self._written, resolved=self._resolved, libraries=self._digests
        )
        partial = self._path / "variants.json.partial"
        partial.write_text(manifest.model_dump_json(indent=1), "utf-8")
        partial.replace(partial.with_suffix(""))


def _load_finished_result(request: RunRequest, folder: Path) -> bytes | None:
    """Return the folder's `result.json` if it is valid, and is the result of this very run.

    A run with the caller's own learner is never reused, because that learner may have changed.
    """
    spec, resources = request.spec, request.resources
    with suppress(FileNotFoundError, ValueError):
        stored = type(spec).model_validate_json((folder / file_names.SPEC).read_bytes())
        # Dumps are compared because they lack credentials, as the stored spec does. A variant's
        # name does not affect its result, and may depend on the other variants.
        matches = stored.model_dump(exclude={"name"}) == spec.model_dump(exclude={"name"})
        if resources.fingerprint is not None:
            matches &= (folder / FINGERPRINT_FILE).read_text() == resources.fingerprint
        if matches and resources.learner is None:
            result = (folder / file_names.RESULT).read_bytes()
            KINDS[spec.kind].result.model_validate_json(result)
            return result
    return None
