"""Which workers are alive. Nothing is decided by this; it only explains why a run waits."""

from sqlalchemy import delete, select

from unifilar_store.database import Database
from unifilar_store.tables import Worker


class Workers:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self.seconds = database, seconds

    def announce(self, worker_id: str, *, gpu: bool) -> None:
        """Holds for ``seconds``. Also forgets those that have gone without a word."""
        now = self._database.now
        with self._database.writing() as session:
            session.execute(
                delete(Worker).where((Worker.id == worker_id) | (Worker.alive_until < now))
            )
            session.add(Worker(id=worker_id, gpu=gpu, alive_until=now + self.seconds))

    def withdraw(self, worker_id: str) -> None:
        with self._database.writing() as session:
            session.execute(delete(Worker).where(Worker.id == worker_id))

    def any_gpu(self) -> bool:
        alive = select(Worker.id).where(Worker.gpu, Worker.alive_until >= self._database.now)
        with self._database.reading() as session:
            return session.scalar(alive.limit(1)) is not None
