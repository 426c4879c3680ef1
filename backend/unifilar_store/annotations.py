"""The tags, notes and names that users give to runs, datasets, experiments and states."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from unifilar._core import InputError
from unifilar_store.database import Database, lock_row
from unifilar_store.errors import ConflictError
from unifilar_store.tables import Dataset, DatasetTag, Experiment, Run, StateName, Tag

MAX_TAGS = 20


class TagChange(NamedTuple):
    """A change to a set of tags.

    A client that gives only ``added`` and ``removed`` keeps the concurrent changes of others.
    """

    replacement: Collection[str] | None = None
    added: Collection[str] = ()
    removed: Collection[str] = ()

    def apply(self, tags: Collection[str]) -> set[str]:
        """Return the tags after this change, or raise ``InputError`` if there are too many."""
        base = tags if self.replacement is None else self.replacement
        new_tags = {*base, *self.added} - set(self.removed)
        if len(new_tags) > MAX_TAGS:
            raise InputError(f"That would make {len(new_tags)} tags, and the limit is {MAX_TAGS}.")
        return new_tags


class TextChange(NamedTuple):
    """A change to a name or to notes.

    Attributes:
        text: The new text, or None to keep the current one.
        previous: The text that the client edited, if the change may replace only that.
    """

    text: str | None = None
    previous: str | None = None

    def apply(self, current: str, subject: str) -> str:
        """Return the new text, or raise ``ConflictError`` if that would undo another change."""
        if self.text is None:
            return current
        if self.previous is not None and current not in (self.previous, self.text):
            raise ConflictError(f"Another edit changed the {subject} first, so nothing was saved.")
        return self.text


class Annotations:
    """Reads and writes tags, notes and names."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def update_run(self, run_id: str, tags: TagChange, name: TextChange, notes: TextChange) -> None:
        """Change a run's tags, name and notes."""
        with self._database.write_session() as session:
            run = lock_row(session, Run, run_id)
            if name.text is not None:
                if run.trial is not None:
                    raise ConflictError("A run of an experiment keeps the name of its variant.")
                run.spec = run.spec | {"name": name.apply(run.spec["name"], "name")}
            run.notes = notes.apply(run.notes, "notes")
            _update_tags(session, Tag, tags, run_id=run_id)

    def update_dataset(
        self, dataset_id: str, tags: TagChange, name: TextChange, notes: TextChange
    ) -> None:
        """Change a dataset's tags, title and notes. An empty name removes the title."""
        with self._database.write_session() as session:
            dataset = lock_row(session, Dataset, dataset_id)
            if name.text is not None:
                dataset.title = name.apply(dataset.title or dataset.name, "name") or None
            dataset.notes = notes.apply(dataset.notes, "notes")
            _update_tags(session, DatasetTag, tags, dataset_id=dataset_id)

    def update_experiment(self, experiment_id: str, name: TextChange, notes: TextChange) -> None:
        """Change the name and the note in an experiment's spec."""
        with self._database.write_session() as session:
            experiment = lock_row(session, Experiment, experiment_id)
            spec = experiment.spec
            experiment.spec = spec | {
                "name": name.apply(spec["name"], "name"),
                "note": notes.apply(spec.get("note", ""), "notes"),
            }

    def count_tags(self) -> dict[str, int]:
        """Return the number of runs that have each tag."""
        query = select(Tag.name, func.count()).group_by(Tag.name).order_by(Tag.name)
        return dict(self._database.fetch_rows(query))

    def set_state_name(self, run_id: str, state: int, name: str) -> None:
        """Name a state of a run's machine. An empty name removes the existing one."""
        with self._database.write_session() as session:
            lock_row(session, Run, run_id)
            session.execute(delete(StateName).filter_by(run_id=run_id, state=state))
            if name:
                session.add(StateName(run_id=run_id, state=state, name=name))

    def get_state_names(self, run_id: str) -> dict[int, str]:
        query = select(StateName.state, StateName.name).filter_by(run_id=run_id)
        return dict(self._database.fetch_rows(query))


def _update_tags(
    session: Session, table: type[Tag | DatasetTag], change: TagChange, **owner: str
) -> None:
    """Apply a change to the tags of the run or dataset whose id is given as a keyword."""
    before = set(session.scalars(select(table.name).filter_by(**owner)))
    after = change.apply(before)
    session.execute(delete(table).filter_by(**owner).where(table.name.in_(before - after)))
    session.add_all(table(name=name, **owner) for name in after - before)
