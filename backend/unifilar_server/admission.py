"""Refusing a spec that is valid in itself, but that this service cannot run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fastapi.exceptions import RequestValidationError

from unifilar import InputError
from unifilar._agents.spec import AgentSpec
from unifilar._envs.catalogue import Uploaded
from unifilar._envs.registered import Registered, check_enabled
from unifilar._learning.spec import RunSpec
from unifilar._runs.registry import AnyRunSpec
from unifilar_store.datasets import Datasets
from unifilar_store.errors import NotFoundError
from unifilar_store.tables import Run, Status

_TABLES = ("transitions", "table", "parquet")


@contextmanager
def blaming(*field: str) -> Iterator[None]:
    try:
        yield
    except (InputError, NotFoundError) as error:
        problem = {"loc": ("body", *field), "msg": str(error), "type": "value_error"}
        raise RequestValidationError([problem]) from None


def check_environment(spec: AnyRunSpec, datasets: Datasets, enabled: Sequence[str]) -> None:
    # PostgreSQL cannot look inside JSON that holds this, so one such spec would block the queue.
    if "\\u0000" in spec.model_dump_json().replace("\\\\", ""):
        raise InputError("a spec may not hold the character U+0000")
    if isinstance(spec.environment, Uploaded):
        preview = datasets.get(spec.environment.id).preview
        if spec.kind == "invariance" and preview["format"] not in _TABLES:
            raise InputError("that dataset is no table, and this run needs a transition table")
        if spec.kind != "invariance" and preview["format"] == "transitions":
            raise InputError(
                "that dataset is a transition table. If its rows form episodes, upload it again "
                "with its features as the option observation"
            )
        if preview["states"] is None and isinstance(spec, AgentSpec):
            raise InputError("that dataset is a log, and an agent needs a model to act in")
    if isinstance(spec.environment, Registered):
        check_enabled(spec.environment.id, enabled)


def check_pixel_run(source: Run) -> None:
    _check_succeeded(source)
    if source.spec["kind"] != "pixel-agent":
        raise InputError("that run did not train an agent on pixels")


def check_reuse(spec: RunSpec, source: Run) -> None:
    _check_succeeded(source)
    if source.spec["kind"] != "machine":
        raise InputError("that run learned no machine, so its encoder cannot be reused")
    if not spec.has_data_of(RunSpec.model_validate(source.spec)):
        raise InputError(
            "that run has another environment, collection or seed, so its data differs"
        )


def _check_succeeded(source: Run) -> None:
    if source.status != Status.SUCCEEDED:
        raise InputError(f"that run has not succeeded; its status is {source.status}")
