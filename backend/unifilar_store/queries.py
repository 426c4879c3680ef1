"""Searching, filtering and sorting the lists of runs and datasets."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, false, func, or_, select

from unifilar_store.tables import (
    IS_ANALYSIS,
    Dataset,
    DatasetTag,
    Run,
    RunSortKeys,
    Status,
    Tag,
    Trial,
    builds_on,
)

RunSort = Literal["created", "name", "status", "seed", "states", "return"]
DatasetSort = Literal["created", "name", "size"]

# Lists show this much of an id. A shorter word, such as "3", would match ids by accident.
_MIN_ID_LENGTH = 6
_RUN_NAME = Run.spec["name"].as_string()
_RUN_SORT_KEYS: dict[RunSort, Any] = {
    "created": Run.created_at,
    "name": func.lower(_RUN_NAME),
    "status": Run.status,
    "seed": Run.spec["seed"].as_integer(),
    "states": select(RunSortKeys.states).where(RunSortKeys.run_id == Run.id).scalar_subquery(),
    "return": select(RunSortKeys.earned).where(RunSortKeys.run_id == Run.id).scalar_subquery(),
}


@dataclass(frozen=True)
class RunQuery:
    """A query over the runs that belong to no experiment, or over all that build on a ``source``.

    Each word of ``search`` must occur in a run's name, notes or tags, or begin its id.
    """

    search: str = ""
    status: Status | None = None
    tag: str | None = None
    sort: RunSort = "created"
    descending: bool = True
    source: str | None = None
    kind: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        """Return the SQL conditions that a matching run meets."""
        scope = builds_on([self.source]) if self.source else Run.id.not_in(select(Trial.run_id))
        conditions: list[ColumnElement[bool]] = [scope, ~IS_ANALYSIS]
        if self.kind is not None:
            conditions.append(Run.spec["kind"].as_string() == self.kind)
        for word in self.search.lower().split():
            in_tags = Run.id.in_(select(Tag.run_id).where(_contains(word, Tag.name)))
            in_id = _begins_id(word, Run.id)
            conditions.append(_contains(word, _RUN_NAME, Run.notes) | in_tags | in_id)
        if self.status is not None:
            conditions.append(Run.status == self.status)
        if self.tag is not None:
            conditions.append(Run.id.in_(select(Tag.run_id).filter_by(name=self.tag)))
        return conditions

    def order(self) -> list[Any]:
        """Return the SQL sort order. Runs that lack the sort key come last."""
        key = _RUN_SORT_KEYS[self.sort]
        primary = key.desc() if self.descending else key.asc()
        if self.sort == "created":
            return [primary, Run.id]
        return [primary.nulls_last(), Run.created_at.desc(), Run.id]


@dataclass(frozen=True)
class DatasetQuery:
    """A query over the datasets.

    Each word of ``search`` must occur in a dataset's names, notes or tags, or begin its id.
    """

    search: str = ""
    tag: str | None = None
    sort: DatasetSort = "created"
    descending: bool = True

    def conditions(self) -> list[ColumnElement[bool]]:
        """Return the SQL conditions that a matching dataset meets."""
        conditions: list[ColumnElement[bool]] = []
        tagged_ids = select(DatasetTag.dataset_id)
        for word in self.search.lower().split():
            in_tags = Dataset.id.in_(tagged_ids.where(_contains(word, DatasetTag.name)))
            in_id = _begins_id(word, Dataset.id)
            in_text = _contains(word, Dataset.name, Dataset.title, Dataset.notes)
            conditions.append(in_text | in_tags | in_id)
        if self.tag is not None:
            conditions.append(Dataset.id.in_(tagged_ids.filter_by(name=self.tag)))
        return conditions

    def order(self) -> list[Any]:
        """Return the SQL sort order."""
        name = func.lower(func.coalesce(Dataset.title, Dataset.name))
        key: Any = {"created": Dataset.created_at, "name": name, "size": Dataset.size}[self.sort]
        return [key.desc() if self.descending else key.asc(), Dataset.created_at.desc(), Dataset.id]


def _begins_id(word: str, column: Any) -> ColumnElement[bool]:
    return column.startswith(word, autoescape=True) if len(word) >= _MIN_ID_LENGTH else false()


def _contains(word: str, *columns: Any) -> ColumnElement[bool]:
    """Return the SQL condition that any column contains a lower-case word, ignoring case."""
    return or_(*(func.lower(column).contains(word, autoescape=True) for column in columns))
