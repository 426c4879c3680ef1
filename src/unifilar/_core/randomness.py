"""A separate random stream for each purpose, so that skipping one stage leaves the others alone."""

import zlib

import numpy as np

from unifilar._core.errors import InputError


def whole_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed must be a whole number of at least 0, not {seed!r}")
    return int(seed)


def generator(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([whole_seed(seed), zlib.crc32(purpose.encode())])


def subseed(seed: int, purpose: str) -> int:
    return int(generator(seed, purpose).integers(2**31))
