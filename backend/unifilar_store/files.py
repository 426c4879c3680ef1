"""The artifact store: a folder, or anything else that fsspec can open."""

from contextlib import suppress

import fsspec


class Files:
    def __init__(self, url: str) -> None:
        self._system, self._root = fsspec.core.url_to_fs(url)

    def write(self, path: str, content: bytes) -> None:
        self._system.makedirs(f"{self._root}/{path.rpartition('/')[0]}", exist_ok=True)
        self._system.pipe_file(f"{self._root}/{path}", content)

    def write_once(self, path: str, content: bytes) -> None:
        """For a path that its content fixes. A write that was cut short is done again."""
        with suppress(FileNotFoundError):
            if self._system.size(f"{self._root}/{path}") == len(content):
                return
        self.write(path, content)

    def read(self, path: str) -> bytes:
        content: bytes = self._system.cat_file(f"{self._root}/{path}")
        return content

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._system.rm_file(f"{self._root}/{path}")
