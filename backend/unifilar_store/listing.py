"""Searching and sorting the runs."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, func, or_, select

from unifilar_store.tables import IS_ANALYSIS, Figures, Run, Status, Tag, Trial

Sort = Literal["created", "name", "status", "seed", "states", "return"]

_NAME = Run.spec["name"].as_string()
_KEYS: dict[Sort, Any] = {
    "created": Run.created_at,
    "name": func.lower(_NAME),
    "status": Run.status,
    "seed": Run.spec["seed"].as_integer(),
    "states": select(Figures.states).where(Figures.run_id == Run.id).scalar_subquery(),
    "return": select(Figures.earned).where(Figures.run_id == Run.id).scalar_subquery(),
}


@dataclass(frozen=True)
class Listing:
    """Of the runs that belong to no experiment."""

    search: str = ""
    status: Status | None = None
    tag: str | None = None
    sort: Sort = "created"
    descending: bool = True

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = [Run.id.not_in(select(Trial.run_id)), ~IS_ANALYSIS]
        conditions += map(_mentions, self.search.lower().split())
        if self.status is not None:
            conditions.append(Run.status == self.status)
        if self.tag is not None:
            conditions.append(_tagged(Tag.name == self.tag))
        return conditions

    def order(self) -> list[Any]:
        key = _KEYS[self.sort]
        first = key.desc() if self.descending else key.asc()
        if self.sort == "created":
            return [first, Run.id]
        return [first.nulls_last(), Run.created_at.desc(), Run.id]


def _tagged(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return Run.id.in_(select(Tag.run_id).where(condition))


def _mentions(word: str) -> ColumnElement[bool]:
    def holds(text: Any) -> ColumnElement[bool]:
        return func.lower(text).contains(word, autoescape=True)

    in_id = Run.id.startswith(word, autoescape=True)
    return or_(holds(_NAME), holds(Run.notes), _tagged(holds(Tag.name)), in_id)
