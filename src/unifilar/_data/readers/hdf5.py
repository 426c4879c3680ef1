"""Minari datasets, and other HDF5 files of arrays such as D4RL's."""

import re
from collections import defaultdict
from typing import Any

from unifilar._core import InputError, arrays_in_hdf5
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.arrays import read_arrays, unpack
from unifilar._data.readers.lists import joined_episodes
from unifilar._data.readers.options import ReadRequest

_OF_AN_EPISODE = re.compile(r"episode_(\d{1,9})/(.*)")


def read_hdf5(request: ReadRequest) -> RawEpisodes:
    arrays = unpack(arrays_in_hdf5(request.file.content))
    episodes: dict[int, dict[str, Any]] = defaultdict(dict)
    for path, array in arrays.items():
        if found := _OF_AN_EPISODE.fullmatch(path):
            episodes[int(found[1])][found[2]] = array
    if not arrays:
        raise InputError("this HDF5 file holds no arrays")
    if episodes:
        arrays = joined_episodes([episodes[number] for number in sorted(episodes)], request.reading)
    return read_arrays(arrays, request.reading)
