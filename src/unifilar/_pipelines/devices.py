"""Where a run computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from unifilar._errors import InputError


@contextmanager
def computing_on(name: str) -> Iterator[torch.device]:
    """One thread: the networks are too small to gain from more, and sums then repeat exactly."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"the device {name!r} was asked for, but this machine has no such GPU")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        # The caller's own torch seed is put back afterwards.
        with threadpool_limits(1), torch.random.fork_rng(devices=[]):
            yield device
    finally:
        torch.set_num_threads(threads)
