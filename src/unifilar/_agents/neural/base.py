"""What every algorithm with networks shares: the optimiser step, graph capture and saving."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import AdamW

from unifilar._agents.core.algorithm import Algorithm, Losses, Weights
from unifilar._agents.core.replay import ReplayBuffer
from unifilar._agents.core.task import Task
from unifilar._agents.hyperparameters import Hyperparameters
from unifilar._agents.neural.replay import DeviceReplay
from unifilar._core import InputError
from unifilar._networks import (
    GraphedFunction,
    list_parameters,
    load_adam_state,
    make_adam,
    mixed_precision,
    scale_learning_rates,
    seed_torch,
)

_Module = TypeVar("_Module", bound=nn.Module)
# These parts of `parts` are needed only for training, so a saved agent leaves them out.
_TRAINING_PARTS = ("target.",)


class TorchAlgorithm(Algorithm, ABC):
    """An algorithm whose update is split into a part on the host and a part on the device.

    Attributes:
        parts: All modules by name. A part named "target" is not saved with the trained agent.
        updates: The number of updates so far.
        half: The type of mixed precision, or None for float32.
    """

    checkpointed: ClassVar[tuple[str, ...]] = ("parts", "optimiser", "updates")
    _divergence_advice = "lower the learning rate"

    def __init__(self, task: Task, config: Hyperparameters, seed: int, device: str) -> None:
        super().__init__(task, config, seed, device)
        # The caller's own torch seed is restored afterwards.
        with torch.random.fork_rng(devices=[]):
            seed_torch(seed)
            self.parts = nn.ModuleDict(self._build_parts()).to(device)
        self.updates, self.half = 0, _select_half_type(config.precision, torch.device(device))
        self._learning_rate_factor = torch.ones((), device=device)
        self._latest_losses: dict[str, Tensor] = {}
        self._graph: tuple[Hashable, Callable[[], None]] | None = None

    @abstractmethod
    def _build_parts(self) -> dict[str, nn.Module]:
        """Create the modules. Their names are keys of saved weights."""

    @abstractmethod
    def _prepare_update(self, replay: DeviceReplay, progress: float) -> Hashable:
        """Do the host's part of an update, and copy its inputs into fixed buffers.

        Returns:
            All Python values that `_compute_losses` depends on. A change captures a new graph.
        """

    @abstractmethod
    def _compute_losses(self, replay: DeviceReplay) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the total loss and its named terms, with fixed shapes and no read to the host."""

    def _list_parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [x for x in self.parts.parameters() if x.requires_grad]}]

    def _list_clipping_groups(self) -> list[list[Tensor]]:
        """Return the sets of parameters whose gradients are clipped by their common norm."""
        return [list_parameters(self.optimiser)]

    def _finish_update(self) -> None:
        """Do any work that follows the optimiser's step, outside the graph."""

    @cached_property
    def optimiser(self) -> AdamW:
        """The optimiser, which is created on first use."""
        config, groups = self.config.optimiser, self._list_parameter_groups()
        return make_adam(groups, config.beta2, lr=self.config.learning_rate, eps=config.epsilon)

    def make_replay(self, capacity: int, num_envs: int) -> DeviceReplay:
        return DeviceReplay(self.task, capacity, num_envs, self.device)

    def update(self, replay: ReplayBuffer, progress: float) -> None:
        assert isinstance(replay, DeviceReplay)
        key = self._prepare_update(replay, progress), replay
        self._learning_rate_factor.fill_(self._rate_factor(progress))
        if self._graph is None or self._graph[0] != key:
            self._graph = key, self._capture(partial(self._run_update, replay))
        self._graph[1]()
        self.updates += 1
        self._finish_update()

    def read_losses(self) -> Losses:
        losses = {name: loss.item() for name, loss in self._latest_losses.items()}
        if not math.isfinite(sum(losses.values())):
            raise InputError(f"Training diverged. To prevent this, {self._divergence_advice}.")
        return losses

    def get_weights(self) -> Weights:
        tensors = self.parts.state_dict().items()
        return _to_arrays({k: x for k, x in tensors if not k.startswith(_TRAINING_PARTS)})

    def set_weights(self, weights: Weights) -> None:
        self.parts.load_state_dict(_to_tensors(weights), strict=False)

    def _capture(self, function: Callable[[], None]) -> Callable[[], None]:
        """Return a version of a function of fixed buffers that is replayed as a graph on CUDA."""

        def warn(reason: str) -> None:
            self.warnings[:] = [
                f"A CUDA graph could not be captured ({reason}), so training ran without it. The "
                "result is valid, but the run was slower. Try another build of torch."
            ]

        return GraphedFunction(function, self.device, warn)

    def _run_update(self, replay: DeviceReplay) -> None:
        """Do the device's part of an update."""
        for parameter in list_parameters(self.optimiser):
            parameter.grad = None
        with mixed_precision(self.device, self.half) as autocast:
            with autocast:
                total, losses = self._compute_losses(replay)
            total.backward()  # type: ignore[no-untyped-call]
        for parameters in self._list_clipping_groups():
            _clip_gradients(parameters, self.config.optimiser.max_grad_norm)
        scale_learning_rates(self.optimiser, self._learning_rate_factor)
        self.optimiser.step()
        self._latest_losses = {name: loss.detach() for name, loss in losses.items()}

    def _export(self, value: Any) -> Any:
        match value:
            case Tensor():
                return value.cpu().numpy()
            case nn.Module():
                return _to_arrays(value.state_dict() | dict(value.named_buffers()))
            case AdamW():
                state = value.state_dict()["state"]
                return {str(index): _to_arrays(state[index]) for index in sorted(state)}
        return super()._export(value)

    def _import(self, value: Any, saved: Any) -> Any:
        match value:
            case Tensor():
                value.copy_(torch.tensor(saved))
            case nn.Module():
                tensors = value.state_dict() | dict(value.named_buffers())
                for name, tensor in _to_tensors(saved).items():
                    tensors[name].copy_(tensor)
            case AdamW():
                load_adam_state(value, {int(index): _to_tensors(x) for index, x in saved.items()})
            case _:
                return super()._import(value, saved)
        return value


def frozen_copy(module: _Module) -> _Module:
    """Return a copy of a module that no optimiser trains."""
    return copy.deepcopy(module).requires_grad_(False)


def _clip_gradients(parameters: list[Tensor], max_norm: float) -> None:
    """Do what `clip_grad_norm_` does, without its costly grouping by device and type."""
    if gradients := [x.grad for x in parameters if x.grad is not None]:
        norm = torch.stack(torch._foreach_norm(gradients)).norm()
        torch._foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp(max=1))


def _to_arrays(tensors: dict[str, Tensor]) -> Weights:
    return {name: tensor.contiguous().cpu().numpy() for name, tensor in tensors.items()}


def _to_tensors(arrays: Weights) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _select_half_type(precision: str, device: torch.device) -> torch.dtype | None:
    """Return bfloat16 if it is wanted and supported. float16 would need a read in each update."""
    if device.type == "cuda":
        is_supported = torch.cuda.get_device_capability(device) >= (8, 0)
        return torch.bfloat16 if precision != "float32" and is_supported else None
    return torch.bfloat16 if precision == "mixed" else None
