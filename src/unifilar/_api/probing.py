"""``unifilar.probe``, and what it returns."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from unifilar._api.running import given, run_warning
from unifilar._core import file_names, validated
from unifilar._machines import Machine, parse_machine
from unifilar._probing import ProbedPolicy, ProbeSettings
from unifilar._runs import Resources, RunRequest, save_files, summary_lines


class Probe:
    """A reading of a policy's memory. Get one from ``unifilar.probe``."""

    def __init__(self, _files: Mapping[str, bytes], /) -> None:
        self._files = dict(_files)

    @property
    def result(self) -> dict[str, Any]:
        """As in ``result.json``."""
        result: dict[str, Any] = json.loads(self._files[file_names.RESULT])
        return result

    @property
    def machine(self) -> Machine:
        """The environment's, whose states the result names."""
        return parse_machine(self._files[file_names.MACHINE])

    @property
    def policy_machine(self) -> Machine | None:
        """Its actions are what the policy sees, and its observations what the policy does."""
        content = self._files.get(file_names.POLICY_MACHINE)
        return None if content is None else parse_machine(content)

    def save(self, folder: str | PathLike[str]) -> None:
        save_files(self._files, Path(folder), "probe")

    def __repr__(self) -> str:
        return "\n".join(["<Probe>", *summary_lines("probe", self.result)])


def probe(
    policy: Any,
    environment: Any = None,
    *,
    name: str = "Untitled probe",
    seed: int = 0,
    steps: int = 60_000,
    max_steps: int | None = None,
    discount: float | None = None,
    hidden: str | Sequence[str] | None = None,
    **reading: Any,
) -> Probe:
    """Find which causal states a policy's memory confuses, and what each confusion costs.

    ``policy`` is a function ``(observation, hidden) -> (action, hidden)``, whose ``hidden`` is None
    at an episode's start; a recurrent model of sb3-contrib; or an ``Agent``, or its path. A
    function is also given the last ``action`` and ``reward``, if it has parameters of those names.
    ``environment`` is as for ``unifilar.train``.

    ``policy`` may be a log instead, as for ``unifilar.learn``, with its vectors in the columns
    ``hidden``. Other keywords then say how to read it.

    Raises ``InputError`` for bad input. Reasons for doubt are also issued as Python warnings.
    """
    fields = {"name": name, "seed": seed, "steps": steps, "max_steps": max_steps}
    settings = validated(ProbeSettings, fields | {"discount": discount, "hidden": hidden})
    resources = Resources("cpu", ProbedPolicy(given(policy), environment), reading)
    return Probe(run_warning(RunRequest(settings, resources)))
