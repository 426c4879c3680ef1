"""A GRU whose state is reset at each episode's start, with optional long-term memories."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.hyperparameters import MemoryConfig
from unifilar._agents.neural.memories.base import Memory, MemoryOutput
from unifilar._agents.neural.memories.cpu_gru import CpuGru
from unifilar._agents.neural.memories.long_term import Counters, LagAttention, RunningMaximum
from unifilar._agents.neural.steps import Steps
from unifilar._networks import autocast


class GruMemory(Memory):
    """A GRU. What its long-term memories read is added to both its input and its output.

    The gradient through the GRU alone is too weak to identify which past event matters.
    """

    def __init__(self, width: int, config: MemoryConfig) -> None:
        parts: dict[str, Memory] = {}
        if window := config.attention_window:
            parts |= {"attention": LagAttention(width, window), "maximum": RunningMaximum(width)}
        if config.counters:
            parts["counters"] = Counters(width, config.counters)
        hidden, read_size = config.hidden, sum(part.size for part in parts.values())
        self._state_sizes = [hidden, *(part.state_size for part in parts.values())]
        super().__init__(hidden, sum(self._state_sizes))
        self.cell, self.long_term = nn.GRUCell(width, hidden), nn.ModuleDict(parts)
        with torch.no_grad():
            self.cell.bias_hh[hidden : hidden + hidden // 2] += config.update_gate_bias
        if parts:
            self.to_input = nn.Linear(read_size, width, bias=False)
            self.to_output = nn.Linear(read_size, hidden, bias=False)

    def forward(self, features: Tensor, steps: Steps, state: Tensor) -> MemoryOutput:
        # This computes in float32, because rounding errors would accumulate over time.
        with autocast(features.device, None):
            features, keep = features.float(), 1 - steps.first[..., None]
            if not self.long_term:
                outputs = self._unroll(features, keep, state)
                return MemoryOutput(outputs, outputs[-1].detach())
            hidden, *states = state.split(self._state_sizes, dim=1)  # type: ignore[no-untyped-call]
            pairs = zip(self.long_term.values(), states, strict=True)
            reads = [part(features, steps, part_state) for part, part_state in pairs]
            read = torch.cat([x.outputs for x in reads], dim=-1)
            outputs = self._unroll(features + self.to_input(read), keep, hidden)
            state = torch.cat([outputs[-1].detach(), *(x.state for x in reads)], dim=1)
            return MemoryOutput(outputs + self.to_output(read), state)

    def _unroll(self, inputs: Tensor, keep: Tensor, state: Tensor) -> Tensor:
        """Return the GRU's state after each step, with shape (time, batch, hidden)."""
        cell = self.cell
        if inputs.is_cpu and not torch.compiler.is_compiling() and len(inputs) > 1:
            gates = functional.linear(inputs, cell.weight_ih, cell.bias_ih)
            arguments = gates, keep[..., 0], state, cell.weight_hh, cell.bias_hh
            unrolled: Tensor = CpuGru.apply(*arguments)  # type: ignore[no-untyped-call]
            return unrolled
        states = []
        for step_inputs, step_keep in zip(inputs, keep, strict=True):
            state = cell(step_inputs, state * step_keep)
            states.append(state)
        return torch.stack(states)
