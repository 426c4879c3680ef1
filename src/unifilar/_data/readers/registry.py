"""Every format that can be read. To add one, write its file and list it here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from unifilar._core import Deferred
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.cells import Cells


class Reader(NamedTuple):
    # From a ``ReadRequest`` to the ``Cells`` of a table, to ``RawEpisodes``, or to a ``Model``.
    read: Deferred[Callable[[Any], Cells | RawEpisodes | Model]]
    suffixes: tuple[str, ...] = ()
    # Searched for near the beginning of a file whose ending does not settle its format.
    signature: bytes | None = None
    # Asked of a text that has no signature and no header.
    looks_like: Deferred[Callable[[str], bool]] | None = None


_JSON_LOG = (
    rb'\A[^\[{\w]*(\[\s*([\[{]|("[^"]*"|[-\d.]+)\s*,)|\{\s*"[^\n]*\}\s*\n\s*\{'
    rb'|\{\s*"(obs|action|reward|episode|(columns|schema|\d+)"|[^"]*"\s*:\s*\{\s*"[\d(]))'
)
READERS = {
    "table": Reader(Deferred("unifilar._data.readers.delimited:read_delimited"), (".csv", ".tsv")),
    "parquet": Reader(
        Deferred("unifilar._data.readers.frames:read_parquet"), (".parquet",), rb"\APAR1"
    ),
    "excel": Reader(
        Deferred("unifilar._data.readers.excel:read_excel"),
        (".xlsx", ".xlsm"),
        rb"(?s)\APK\x03\x04.*xl/",
    ),
    "json": Reader(
        Deferred("unifilar._data.readers.json_lines:read_json"),
        (".jsonl", ".ndjson", ".json"),
        _JSON_LOG,
    ),
    "xes": Reader(
        Deferred("unifilar._data.readers.xes:read_xes"), (".xes",), rb"(?s)\A\W*<.*\bxes[.-]"
    ),
    "sequence": Reader(Deferred("unifilar._data.readers.sequences:read_sequences")),
    "pautomac": Reader(
        Deferred("unifilar._data.readers.words:read_pautomac"),
        looks_like=Deferred("unifilar._data.readers.words:is_pautomac"),
    ),
    "abbadingo": Reader(
        Deferred("unifilar._data.readers.words:read_abbadingo"),
        looks_like=Deferred("unifilar._data.readers.words:is_abbadingo"),
    ),
    "stamina": Reader(
        Deferred("unifilar._data.readers.words:read_stamina"),
        looks_like=Deferred("unifilar._data.readers.words:is_stamina"),
    ),
    "aalpy": Reader(
        Deferred("unifilar._data.readers.words:read_aalpy"),
        looks_like=Deferred("unifilar._data.readers.words:is_aalpy"),
    ),
    "arrays": Reader(
        Deferred("unifilar._data.readers.arrays:read_archive"),
        (".npz",),
        rb"(?s)\APK\x03\x04.{26}[^\0]*\.npy",
    ),
    "npy": Reader(
        Deferred("unifilar._data.readers.arrays:read_array_file"), (".npy",), rb"\A\x93NUMPY"
    ),
    "hdf5": Reader(
        Deferred("unifilar._data.readers.hdf5:read_hdf5"), (".hdf5", ".h5"), rb"\A\x89HDF\r\n"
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
