"""A separate random stream for each purpose, so that skipping one stage leaves the others alone."""

import zlib

import numpy as np


def generator(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def subseed(seed: int, purpose: str) -> int:
    return int(generator(seed, purpose).integers(2**31))
