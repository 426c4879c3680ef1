"""Damaging a valid file of each format at random. A reader may accept it or refuse it, no more."""

import io
import random

import numpy as np
import polars as pl

from samples import table_of, truth_of
from tables import chain
from unifilar import InputError
from unifilar._core.files import File
from unifilar._data.readers.options import Reading
from unifilar._data.readers.preview import preview_file
from unifilar._envs.key_door import KeyDoor

_WORDS = [
    b"nan",
    b"1e999",
    b"-1",
    b"9" * 20,
    b"*",
    b":",
    b'"',
    b"\0",
    b"\xff",
    b"\n",
    b",",
    b"null",
    b"{",
    b"",
]


def valid_files():
    maze = KeyDoor(map="KS.D")
    table, machine = table_of(maze, 4, 10).encode(), truth_of(maze)
    parquet, arrays = io.BytesIO(), io.BytesIO()
    pl.read_csv(table).write_parquet(parquet)
    np.savez(arrays, observations=np.arange(60).reshape(30, 2) % 3, actions=np.arange(29) % 2)
    edges = 'a -> b [label="go:0.5"]; a -> a [label="go:0.5"]; b -> a [label="go:1"];'
    return {
        "log.csv": table,
        "log.tsv": table.replace(b",", b"\t"),
        "log.parquet": parquet.getvalue(),
        "log.npz": arrays.getvalue(),
        "symbols.txt": b"a b b a\nb a a b a\n" * 4,
        "strings.train": b"3 2\n2 0 1\n3 1 1 0\n1 0\n",
        "transitions.csv": chain().gather_every(10).write_csv().encode(),
        "model.pomdp": machine.export("pomdp").encode(),
        "model.dot": f'digraph {{ a [label="x"]; b [label="y"]; {edges} __start0 -> a; }}'.encode(),
        "machine.json": machine.export("json").encode(),
    }


def damaged(content, seed):
    rng = random.Random(seed)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        patch = rng.choice([rng.choice(_WORDS), rng.randbytes(1), content[other : other + 30]])
        content = (
            content[:start] + patch + content[start + rng.choice([0, 1, len(patch), 20, 10**6]) :]
        )
    return content


def is_accepted(name, content):
    try:
        preview_file(File(name, content), Reading(), None).model_dump_json()
    except InputError:
        return False
    return True
