"""Where a run computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from unifilar._core import InputError

_ADVICE = (
    "Lower the batch, the sequences' length, the network's size or the replay, "
    "or use a worker with more memory"
)


@contextmanager
def computing_on(name: str, *, needs_gpu: bool = False) -> Iterator[str]:
    """Gives the name of the device, and keeps torch to one thread."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"the device {name!r} was asked for, but this machine has no such GPU")
    if needs_gpu and device.type != "cuda":
        raise InputError("the spec asks for a GPU, and none is in use here; set gpu to false")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        # The caller's own torch seed is put back afterwards.
        with torch.random.fork_rng(devices=[]):
            yield str(device)
    except (MemoryError, RuntimeError) as error:
        # Torch has an error of its own only for a GPU, and CUDA's libraries do not use it.
        said = any(words in str(error) for words in ("allocate memory", "of memory", "ALLOC_FAIL"))
        if not (said or isinstance(error, MemoryError | torch.OutOfMemoryError)):
            raise
        raise InputError(f"the run ran out of memory on {device}. {_ADVICE}") from None
    finally:
        torch.set_num_threads(threads)
