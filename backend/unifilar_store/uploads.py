"""Files that wait in the service while their user chooses how to read them."""

import secrets

from sqlalchemy import delete, select

from unifilar._core import InputFile
from unifilar_store.artifacts import ArtifactStore, StoredFile, compute_digest
from unifilar_store.database import Database
from unifilar_store.tables import Upload

LIFETIME_SECONDS = 86_400


class Uploads:
    """Stores uploads, until they are deleted or expire. A dataset keeps its own copy of a file."""

    def __init__(self, database: Database, files: ArtifactStore) -> None:
        self._database, self._files = database, files

    def add(self, file: InputFile) -> Upload:
        """Store a file. Its row is written first, so that even a partial file expires."""
        upload_id = secrets.token_hex(8)
        content = {"size": len(file.content), "digest": compute_digest(file.content)}
        with self._database.write_session() as session:
            now = self._database.now
            session.add(Upload(id=upload_id, name=file.name, created_at=now, **content))
        self._files.write(_get_path(upload_id), file.content)
        return self.get(upload_id)

    def get(self, upload_id: str) -> Upload:
        return self._database.get(Upload, upload_id)

    def read(self, upload_id: str) -> InputFile:
        """Return an upload's name and content, or raise ``NotFoundError``."""
        upload = self.get(upload_id)
        content = self._files.read(StoredFile(_get_path(upload.id), upload.digest))
        return InputFile(upload.name, content)

    def remove(self, upload_id: str) -> None:
        """Delete an upload. Its file goes first, so that a failure leaves a row that expires."""
        self._files.remove(_get_path(upload_id))
        self._database.execute(delete(Upload).where(Upload.id == upload_id))

    def remove_expired(self) -> None:
        is_expired = Upload.created_at < self._database.now - LIFETIME_SECONDS
        for upload_id in self._database.fetch_all(select(Upload.id).where(is_expired)):
            self.remove(upload_id)


def _get_path(upload_id: str) -> str:
    return f"uploads/{upload_id}"
