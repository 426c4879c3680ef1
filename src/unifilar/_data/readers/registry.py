"""Every format that can be read. To add one, write its file and list it here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from unifilar._core import Deferred
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes


class Reader(NamedTuple):
    # From a ``ReadRequest`` to ``RawEpisodes``, or to a ``Model``.
    read: Deferred[Callable[[Any], RawEpisodes | Model]]
    suffixes: tuple[str, ...] = ()
    # Searched for near the beginning of a file whose ending says nothing.
    signature: bytes | None = None


READERS = {
    "table": Reader(Deferred("unifilar._data.readers.table:read_text_table"), (".csv", ".tsv")),
    "parquet": Reader(
        Deferred("unifilar._data.readers.table:read_parquet"), (".parquet",), rb"\APAR1"
    ),
    "sequence": Reader(Deferred("unifilar._data.readers.sequences:read_sequences")),
    "pautomac": Reader(Deferred("unifilar._data.readers.sequences:read_pautomac")),
    "arrays": Reader(
        Deferred("unifilar._data.readers.arrays:read_archive"), (".npz",), rb"\APK\x03\x04"
    ),
    "dot": Reader(
        Deferred("unifilar._data.readers.dot:read_dot"), (".dot", ".gv"), rb"(?m)^\W{0,9}digraph\b"
    ),
    "machine": Reader(
        Deferred("unifilar._data.readers.machine:read_machine"), (".json",), rb'\A[^{\w]*\{\s*"'
    ),
    "pomdp": Reader(
        Deferred("unifilar._data.readers.pomdp:read_pomdp"),
        (".pomdp",),
        rb"(?m)^[ \t]*(discount|states)[ \t]*:",
    ),
}

if TYPE_CHECKING:
    Format = str
else:
    # A transition table holds no episodes, so it has a function of its own.
    Format = Literal[*READERS, "transitions"]
