"""What users write on a run: tags, notes and names for its states."""

from collections.abc import Collection

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from unifilar_store.database import Database
from unifilar_store.errors import NotFoundError
from unifilar_store.tables import Run, StateName, Tag


class Annotations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def change(self, run_id: str, tags: Collection[str] | None, notes: str | None) -> None:
        """None leaves a part as it is."""
        with self._database.writing() as session:
            _lock(session, run_id)
            if notes is not None:
                session.execute(update(Run).where(Run.id == run_id).values(notes=notes))
            if tags is not None:
                session.execute(delete(Tag).where(Tag.run_id == run_id))
                session.add_all(Tag(run_id=run_id, name=name) for name in set(tags))

    def tags(self) -> dict[str, int]:
        """How many runs have each."""
        counted = select(Tag.name, func.count()).group_by(Tag.name).order_by(Tag.name)
        with self._database.reading() as session:
            return {name: count for name, count in session.execute(counted)}  # noqa: C416

    def name_state(self, run_id: str, state: int, name: str) -> None:
        """An empty name removes it."""
        with self._database.writing() as session:
            _lock(session, run_id)
            session.execute(delete(StateName).filter_by(run_id=run_id, state=state))
            if name:
                session.add(StateName(run_id=run_id, state=state, name=name))

    def state_names(self, run_id: str) -> dict[int, str]:
        with self._database.reading() as session:
            named = session.scalars(select(StateName).filter_by(run_id=run_id))
            return {one.state: one.name for one in named}


def _lock(session: Session, run_id: str) -> None:
    if not session.scalar(select(Run.id).where(Run.id == run_id).with_for_update()):
        raise NotFoundError(f"there is no run {run_id!r}")
