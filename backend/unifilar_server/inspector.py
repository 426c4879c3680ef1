"""Access to a run's models, and to what is derived from them."""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from unifilar._core import Floats, file_names, limits
from unifilar._inspection import Examples, Heatmap, StateProfiles, compute_heatmap, compute_merges
from unifilar._machines import (
    BisimulationMetric,
    Generator,
    Machine,
    parse_generator,
    parse_machine,
)
from unifilar._runs import parse_run_spec
from unifilar_server.tasks import ModelKind, StoredModel
from unifilar_store.artifacts import ArtifactStore, StoredFile
from unifilar_store.errors import ConflictError, NotFoundError
from unifilar_store.store import Store
from unifilar_store.tables import Run, Status

# Within both limits, distances and merges take about a second. A larger machine goes to a worker.
MAX_INLINE_STATES, MAX_INLINE_TRANSITIONS = 64, 1_500

_Value = TypeVar("_Value")


class Inspector:
    """Reads and analyses the files of one run.

    A file never changes at its path, so whatever is computed from it is cached across requests.
    Methods raise ``NotFoundError`` if the run lacks a file, and ``ConflictError`` if a worker must
    analyse the machine first. A ``discount`` of None means the run's own discount factor.
    """

    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run

    def has(self, name: str) -> bool:
        return name in self.store.runs.get_files(self.run.id)

    def read(self, name: str) -> bytes:
        return self.store.runs.read(self.run.id, name)

    def get_result(self) -> dict[str, Any]:
        if self.run.result is None:
            raise NotFoundError(f"This run has no result, and its status is {self.run.status}.")
        return self.run.result

    def gather_files(self, names: Iterable[str]) -> dict[str, bytes]:
        """Return the result, the spec and those of these files that exist, as in a run's folder."""
        return {
            file_names.RESULT: json.dumps(self.get_result()).encode(),
            file_names.SPEC: parse_run_spec(self.run.spec).model_dump_json(indent=1).encode(),
            **{name: self.read(name) for name in names if self.has(name)},
        }

    def resolve_discount(self, discount: float | None) -> float:
        result = self.get_result()
        return float(result["discount"] if discount is None else discount)

    def get_machine(self) -> Machine:
        return self._load(parse_machine, self._locate(file_names.MACHINE))

    def get_generator(self) -> Generator:
        return self._load(parse_generator, self._locate_generator())

    def get_recommended_model(self) -> Machine | Generator:
        return self.get_generator() if self.has(file_names.GENERATOR) else self.get_machine()

    def get_stored_model(self, kind: ModelKind | None) -> StoredModel:
        """Return the unparsed model of one kind, or the recommended model if ``kind`` is None."""
        if kind == "generator" or (kind is None and self.has(file_names.GENERATOR)):
            return StoredModel("generator", self.store.files.read(self._locate_generator()))
        return StoredModel("machine", self.read(file_names.MACHINE))

    def get_profiles(self, discount: float | None) -> StateProfiles:
        """Return the description, value and predictions of each state of the machine."""
        return self._analyse(StateProfiles, self.resolve_discount(discount))

    def get_examples(self) -> Examples | None:
        """Return example histories for each state, or None if the run stored none."""
        file = self.store.runs.get_files(self.run.id).get(file_names.EXAMPLES)
        return self._load(Examples.model_validate_json, file) if file else None

    def is_small(self) -> bool:
        """Return whether the machine can be analysed within a request."""
        machine = self.get_machine()
        has_few_states = len(machine.states) <= MAX_INLINE_STATES
        return has_few_states and len(machine.transitions) <= MAX_INLINE_TRANSITIONS

    def get_heatmap(self, metric: BisimulationMetric, discount: float | None) -> bytes:
        """Return the bisimulation distances between states, as the JSON of a ``Heatmap``."""
        source = self._find_heatmap(metric, discount)
        return self.store.files.read(source) if isinstance(source, StoredFile) else source

    def get_packed_heatmap(self, metric: BisimulationMetric, discount: float | None) -> bytes:
        """Return the same distances in the binary layout of ``_pack_heatmap``."""
        return self._load(_pack_heatmap, self._find_heatmap(metric, discount))

    def get_distances(self, discount: float | None) -> tuple[Floats, float]:
        """Return the reward metric's distances, indexed by state id, and a bound on their error."""
        self._check_heatmap_is_complete()
        return self._load(_index_by_state, self._find_heatmap("reward", discount))

    def get_merges(self, metric: BisimulationMetric, discount: float | None) -> bytes:
        """Return the cost of merging nearby states, as the JSON of ``Merges``."""
        self._check_heatmap_is_complete()
        if self.is_small():
            return self._analyse(_compute_merges_json, self.get_heatmap(metric, discount))
        return self.store.files.read(self._locate_analysis(metric, discount, file_names.MERGES))

    def _find_heatmap(
        self, metric: BisimulationMetric, discount: float | None
    ) -> StoredFile | bytes:
        """Return the location of a stored heatmap, or else the JSON of a newly computed one."""
        name = file_names.heatmap(metric)
        if discount is None or discount == self.resolve_discount(None):
            if reason := (self.run.result or {}).get("omitted", {}).get(f"bisimulation_{metric}"):
                raise NotFoundError(reason)
            if self.has(name):
                return self._locate(name)
        if self.is_small():
            return self._analyse(_compute_heatmap_json, self.resolve_discount(discount), metric)
        return self._locate_analysis(metric, discount, name)

    def _check_heatmap_is_complete(self) -> None:
        limit = limits.MAX_HEATMAP_STATES
        if len(self.get_machine().states) > limit:
            raise NotFoundError(f"All distances are computed only for at most {limit:,} states.")

    def _locate(self, name: str) -> StoredFile:
        return self.store.runs.locate(self.run.id, name)

    def _locate_generator(self) -> StoredFile:
        if not self.has(file_names.GENERATOR):
            raise NotFoundError("A run keeps its generator only if the verdict recommends it.")
        return self._locate(file_names.GENERATOR)

    def _locate_analysis(self, metric: str, discount: float | None, name: str) -> StoredFile:
        """Return the location of a file that a worker's analysis of the machine produced."""
        job = self.store.analyses.find(self.run, metric, self.resolve_discount(discount))
        if job is None or job.status != Status.SUCCEEDED:
            raise ConflictError(
                "This machine is too large to analyse in a request. Post the metric and the "
                "discount to the run's /analyses, and ask again once that has succeeded."
            )
        return self.store.runs.locate(job.id, name)

    def _load(self, parse: Callable[[bytes], _Value], source: StoredFile | bytes) -> _Value:
        """Return ``parse`` of a stored file's content, or of the given bytes, using the cache."""
        return cast(_Value, _parse_cached(parse, self.store.files, source))

    def _analyse(self, function: Callable[..., _Value], *args: Any) -> _Value:
        """Return ``function(machine, *args)`` for the run's machine, using the cache."""
        file = self._locate(file_names.MACHINE)
        return cast(_Value, _analyse_cached(function, self.store.files, file, *args))


@lru_cache(24)
def _parse_cached(parse: Any, files: ArtifactStore, source: StoredFile | bytes) -> Any:
    return parse(files.read(source) if isinstance(source, StoredFile) else source)


@lru_cache(16)
def _analyse_cached(function: Any, files: ArtifactStore, file: StoredFile, *args: Any) -> Any:
    return function(_parse_cached(parse_machine, files, file), *args)


def _compute_heatmap_json(machine: Machine, discount: float, metric: BisimulationMetric) -> bytes:
    return compute_heatmap(machine, discount, metric).model_dump_json().encode()


def _compute_merges_json(machine: Machine, heatmap: bytes) -> bytes:
    return compute_merges(machine, Heatmap.model_validate_json(heatmap)).model_dump_json().encode()


def _pack_heatmap(content: bytes) -> bytes:
    """Convert a heatmap's JSON to little-endian doubles.

    They are the number of states, the discount factor, the error bound, the state ids, and then the
    upper triangle of the distance matrix, row by row.
    """
    heatmap = Heatmap.model_validate_json(content)
    upper_triangle = np.array(heatmap.distances)[np.triu_indices(len(heatmap.states), 1)]
    header = [len(heatmap.states), heatmap.discount, heatmap.error, *heatmap.states]
    return np.concatenate([header, upper_triangle]).astype("<f8").tobytes()


def _index_by_state(content: bytes) -> tuple[Floats, float]:
    """Return a heatmap's distances in order of state id, with shape (states, states), and error."""
    heatmap = Heatmap.model_validate_json(content)
    order = np.argsort(heatmap.states)
    return np.array(heatmap.distances)[np.ix_(order, order)], heatmap.error
