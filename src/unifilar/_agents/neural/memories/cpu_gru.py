"""The recurrence of `nn.GRUCell` on a CPU, where torch has no fused cell.

An operator's overhead there exceeds its arithmetic. Each step, forwards or backwards, is therefore
one matrix product and one compiled function for all the rest.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from unifilar._core import Floats, jit_fastmath

# Constants are in single precision, or the compiled code would compute in double precision.
_ONE, _HALF, _QUARTER = map(np.float32, (1, 0.5, 0.25))
# Beyond this, tanh rounds to 1.
_TANH_LIMIT = np.float32(9)
# These are the coefficients of tanh's Padé approximant of order 7/6, in the square of its argument.
_P1, _P2, _P3 = (np.float32(x / 135_135) for x in (17_325, 378, 1))
_Q1, _Q2, _Q3 = (np.float32(x / 135_135) for x in (62_370, 3_150, 28))


class CpuGru(torch.autograd.Function):
    """Maps the input's terms of the gates, with shape (time, batch, 3 × hidden), to the states.

    The state is multiplied by `keep`, which has shape (time, batch), before each step.
    """

    @staticmethod
    def forward(
        ctx: Any, input_gates: Tensor, keep: Tensor, state: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        shape, transposed = (len(keep), *state.shape), weight.T.contiguous()
        gates = state.new_empty(input_gates.shape)
        previous, candidates, outputs = (state.new_empty(shape) for _ in range(3))
        previous[0] = state * keep[0, :, None]
        arrays = _to_arrays(input_gates, bias, keep, gates, previous, candidates, outputs)
        for time, (before, products) in enumerate(zip(previous, gates, strict=True)):
            torch.mm(before, transposed, out=products)
            _step_forwards(time, *arrays)
        ctx.save_for_backward(weight, keep, gates, previous, candidates)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_grads: Tensor) -> tuple[Tensor | None, ...]:
        weight, keep, gates, previous, candidates = ctx.saved_tensors
        input_grads, hidden_grads = torch.empty_like(gates), torch.empty_like(gates)
        carried = torch.zeros_like(previous[0])
        saved = _to_arrays(keep, gates, previous, candidates)
        grads = _to_arrays(output_grads, carried, input_grads, hidden_grads)
        for time, step_grads in reversed(list(enumerate(hidden_grads))):
            _step_backwards(time, *saved, *grads)
            carried.addmm_(step_grads, weight)
        flat = hidden_grads.flatten(0, 1)
        weight_grads = flat.T @ previous.flatten(0, 1)
        return input_grads, None, carried * keep[0, :, None], weight_grads, flat.sum(dim=0)


def _to_arrays(*tensors: Tensor) -> list[Floats]:
    return [x.detach().contiguous().numpy() for x in tensors]


@jit_fastmath
def _tanh(x: Any) -> Any:
    """Approximate tanh(x / 4), and double the argument twice. Unlike libm's, this is vectorised."""
    x = _QUARTER * (_TANH_LIMIT if x > _TANH_LIMIT else -_TANH_LIMIT if x < -_TANH_LIMIT else x)
    square = x * x
    top = x * (_ONE + square * (_P1 + square * (_P2 + square * _P3)))
    bottom = _ONE + square * (_Q1 + square * (_Q2 + square * _Q3))
    top, bottom = (top + top) * bottom, top * top + bottom * bottom
    return (top + top) * bottom / (top * top + bottom * bottom)


@jit_fastmath
def _step_forwards(
    time: int,
    input_gates: Floats,
    bias: Floats,
    keep: Floats,
    gates: Floats,
    previous: Floats,
    candidates: Floats,
    outputs: Floats,
) -> None:
    """Turn the products in `gates` into the reset gate, the update gate and the hidden term."""
    length, batch_size, size = outputs.shape
    for row in range(batch_size):
        inputs, hidden = input_gates[time, row], gates[time, row]
        before, new, after = previous[time, row], candidates[time, row], outputs[time, row]
        update, term, input_term = hidden[size:], hidden[2 * size :], inputs[2 * size :]
        for i in range(3 * size):
            hidden[i] += bias[i]
        for i in range(2 * size):
            hidden[i] = _HALF + _HALF * _tanh(_HALF * (hidden[i] + inputs[i]))
        for i in range(size):
            new[i] = _tanh(input_term[i] + hidden[i] * term[i])
        for i in range(size):
            after[i] = new[i] + update[i] * (before[i] - new[i])
        if time + 1 < length:
            following, kept = previous[time + 1, row], keep[time + 1, row]
            for i in range(size):
                following[i] = kept * after[i]


@jit_fastmath
def _step_backwards(
    time: int,
    keep: Floats,
    gates: Floats,
    previous: Floats,
    candidates: Floats,
    output_grads: Floats,
    carried: Floats,
    input_grads: Floats,
    hidden_grads: Floats,
) -> None:
    """Fill in one step's gradients. Leave in `carried` the part that bypasses the gates."""
    length, batch_size, size = previous.shape
    for row in range(batch_size):
        reset, before, new = gates[time, row], previous[time, row], candidates[time, row]
        by_reset, hidden, total = input_grads[time, row], hidden_grads[time, row], carried[row]
        update, term = reset[size:], reset[2 * size :]
        by_update, by_new, by_term = by_reset[size:], by_reset[2 * size :], hidden[2 * size :]
        own, kept = output_grads[time, row], keep[min(time + 1, length - 1), row]
        for i in range(size):
            total[i] = own[i] + kept * total[i]
        for i in range(size):
            by_new[i] = total[i] * (_ONE - update[i]) * (_ONE - new[i] * new[i])
        for i in range(size):
            by_term[i] = by_new[i] * reset[i]
        for i in range(size):
            by_reset[i] = by_term[i] * term[i] * (_ONE - reset[i])
        for i in range(size):
            total[i] *= update[i]
        for i in range(size):
            by_update[i] = total[i] * (before[i] - new[i]) * (_ONE - update[i])
        for i in range(2 * size):
            hidden[i] = by_reset[i]
