"""Replaying a function's GPU kernels as one CUDA graph.

A small network's kernels take far longer to launch than to run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

# Torch sets up its libraries and an optimiser's state in the first calls, which cannot be recorded.
_PLAIN_CALLS = 3

Function = Callable[..., Sequence[Tensor]]


@dataclass
class _Recording:
    inputs: list[Tensor]
    calls: int = 0
    graph: torch.cuda.CUDAGraph | None = None
    outputs: Sequence[Tensor] = ()


class Graphed:
    """Calls a function of tensors, given arrays or tensors. Each set of shapes is recorded once.

    So the function may not read a tensor's values, and the next call overwrites what it returns.
    """

    def __init__(self, function: Function, device: str, *, records: bool) -> None:
        self._function, self._device, self.records = function, device, records
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def __call__(self, *arrays: Any) -> Sequence[Tensor]:
        given = [torch.as_tensor(array) for array in arrays]
        if not self.records:
            return self._function(*(x.to(self._device) for x in given))
        shapes = tuple(x.shape for x in given)
        if shapes not in self._recordings:
            kept = [torch.empty(x.shape, dtype=x.dtype, device=self._device) for x in given]
            self._recordings[shapes] = _Recording(kept)
        recording = self._recordings[shapes]
        for place, x in zip(recording.inputs, given, strict=True):
            place.copy_(x, non_blocking=True)
        recording.calls += 1
        if recording.calls <= _PLAIN_CALLS:
            return self._function(*recording.inputs)
        if recording.graph is None:
            recording.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(recording.graph, capture_error_mode="thread_local"):
                recording.outputs = self._function(*recording.inputs)
        recording.graph.replay()
        return recording.outputs
