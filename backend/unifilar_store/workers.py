"""The list of live workers and of queued runs. It is for display, and affects no scheduling."""

from collections.abc import Sequence

from sqlalchemy import delete, select

from unifilar_store.database import Database
from unifilar_store.tables import QUEUE_ORDER, Run, Status, Trial, Worker


class Workers:
    """A worker counts as alive for ``seconds`` after each time that it registers."""

    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self.seconds = database, seconds

    def register(self, worker_id: str, *, gpu: bool, host: str = "", device: str = "") -> None:
        """Add or renew a worker, and remove those whose registration has expired."""
        now = self._database.now
        outdated = (Worker.id == worker_id) | (Worker.alive_until < now)
        with self._database.write_session() as session:
            session.execute(delete(Worker).where(outdated))
            times = {"seen_at": now, "alive_until": now + self.seconds}
            session.add(Worker(id=worker_id, gpu=gpu, host=host, device=device, **times))

    def unregister(self, worker_id: str) -> None:
        self._database.execute(delete(Worker).where(Worker.id == worker_id))

    def get_alive(self) -> Sequence[tuple[Worker, Run | None]]:
        """Return each live worker, with the run that it is executing if it is busy."""
        is_executing = (Run.worker_id == Worker.id) & (Run.status == Status.RUNNING)
        query = select(Worker, Run).outerjoin(Run, is_executing).order_by(Worker.host, Worker.id)
        return self._database.fetch_rows(query.where(Worker.alive_until >= self._database.now))

    def get_queue(self, limit: int) -> tuple[Sequence[Run], int]:
        """Return the first queued runs in the order of execution, and the length of the queue."""
        queued = select(Run).outerjoin(Trial).where(Run.status == Status.QUEUED)
        return self._database.fetch_page(queued.order_by(*QUEUE_ORDER), 0, limit)

    def any_gpu(self) -> bool:
        """Return whether any live worker has a GPU."""
        query = select(Worker.id).where(Worker.gpu, Worker.alive_until >= self._database.now)
        return self._database.fetch_first(query) is not None
