"""A pixel run's checkpoint: one file of all that changes, and the replay's frames in pieces.

A frame never changes, so each checkpoint writes only the frames that are new.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
import torch

from unifilar._agents.common.algorithm import Weights
from unifilar._agents.common.collector import Arena, Bookmark
from unifilar._agents.neural.pixel_base import PixelLearner
from unifilar._agents.pixels.replay import ROW, FrameReplay
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._core import InputError, Point, Record, file_names

_VERSION = 1
_PIECE_BYTES = 64_000_000
# These change nothing that is learned.
_FREE_FIELDS = {"name", "gpu", "checkpoint_seconds"}


@dataclass
class Training:
    """All that a run has made so far."""

    learner: PixelLearner
    replay: FrameReplay
    arena: Arena
    points: list[Point] = field(default_factory=list)
    losses: dict[str, float] = field(default_factory=dict)


class _About(Record):
    format: Literal["unifilar.checkpoint"] = "unifilar.checkpoint"
    version: Literal[1] = 1
    spec: PixelSpec
    bookmark: Bookmark
    points: list[Point]
    losses: dict[str, float]
    generator: dict[str, Any]
    scaler: dict[str, int | float]
    updates: int
    learned_up_to: int
    written: int
    top_priority: float
    # The replay's writes that each piece holds: the first, and the one after the last.
    pieces: list[tuple[int, int]]


class Checkpoints:
    """Keeps the latest in a folder. A stop at any moment leaves one that is whole."""

    def __init__(self, folder: Path, training: Training) -> None:
        self._folder, self._training = folder, training
        self._pieces: list[tuple[int, int]] = []

    def save(self) -> list[str]:
        """Returns the names of its files."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._save_frames()
        head = f"{file_names.CHECKPOINT_PREFIX}{self._training.arena.steps:012}.safetensors"
        partial = self._folder / f"{file_names.CHECKPOINT_PREFIX}partial"
        partial.write_bytes(safetensors.numpy.save(self._arrays()))
        partial.replace(self._folder / head)
        names = [*map(_piece_name, self._pieces), head]
        for path in self._folder.glob(f"{file_names.CHECKPOINT_PREFIX}*"):
            if path.name not in names:
                path.unlink()
        return names

    def resume(self) -> bool:
        """False if there is nothing to resume from."""
        head = max(self._folder.glob(f"{file_names.CHECKPOINT_PREFIX}*.safetensors"), default=None)
        if head is None:
            return False
        with _reading():
            arrays = safetensors.numpy.load(head.read_bytes())
            fields = json.loads(arrays.pop("about").tobytes())
            if fields["version"] > _VERSION:
                raise InputError("the checkpoint was saved by a newer version of Unifilar")
            about = _About.model_validate(fields)
            self._check_spec(about.spec)
            self._restore_learner(about, arrays)
            self._restore_replay(about, arrays)
        training = self._training
        training.arena.resume(about.bookmark, arrays["memory"].copy())
        training.points, training.losses = about.points, about.losses
        return True

    def _save_frames(self) -> None:
        replay, oldest = self._training.replay, self._training.replay.oldest
        # A position gets its memory a round after its frame, so the last round is saved again.
        first = self._pieces[-1][1] - 2 * self._training.learner.spec.copies if self._pieces else 0
        self._pieces = [piece for piece in self._pieces if piece[1] > oldest]
        size = _PIECE_BYTES // (replay.frames[0].numel() + replay.memories[0].nbytes)
        for start in range(max(first, oldest), replay.written, size):
            self._pieces.append((start, min(start + size, replay.written)))
            positions = replay.positions_of(*self._pieces[-1])
            frames = replay.frames[torch.from_numpy(positions)].cpu().numpy()
            piece = safetensors.numpy.save(
                {"frames": frames, "memories": replay.memories[positions]}
            )
            (self._folder / _piece_name(self._pieces[-1])).write_bytes(zlib.compress(piece, 1))

    def _arrays(self) -> Weights:
        training = self._training
        learner, replay, arena = training.learner, training.replay, training.arena
        about = _About(
            spec=learner.spec,
            bookmark=arena.bookmark(),
            points=training.points,
            losses=training.losses,
            generator=dict(learner.rng.bit_generator.state),
            scaler=learner.scaler.state_dict(),
            updates=learner.updates,
            learned_up_to=learner.learned_up_to,
            written=replay.written,
            top_priority=replay.top_priority,
            pieces=self._pieces,
        )
        tensors = {f"network/{name}": x for name, x in learner.network.state_dict().items()}
        for number, moments in learner.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": x for name, x in moments.items()}
        used = slice(replay.written + 1)
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()} | {
            "about": np.frombuffer(about.model_dump_json().encode(), np.uint8),
            "rows": replay.rows[used].view(np.uint8),
            "priorities": replay.priorities.values[used],
            "memory": arena.memory,
        }

    def _check_spec(self, saved: PixelSpec) -> None:
        ours = self._training.learner.spec
        differ = [
            name for name, x in saved if name not in _FREE_FIELDS and x != getattr(ours, name)
        ]
        if differ:
            raise InputError(
                f"{self._folder} holds the checkpoint of a run that differs in "
                f"{', '.join(differ)}; remove it, or choose another folder"
            )

    def _restore_learner(self, about: _About, arrays: Weights) -> None:
        learner, network, moments = self._training.learner, {}, dict[int, dict[str, Any]]()
        for path, array in arrays.items():
            match path.split("/"):
                case ["network", name]:
                    network[name] = torch.tensor(array)
                case ["optimiser", number, name]:
                    moments.setdefault(int(number), {})[name] = torch.tensor(array)
        learner.network.load_state_dict(network)
        learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": moments})
        if about.scaler:
            learner.scaler.load_state_dict(about.scaler)
        learner.rng.bit_generator.state = about.generator
        learner.updates, learner.learned_up_to = about.updates, about.learned_up_to

    def _restore_replay(self, about: _About, arrays: Weights) -> None:
        replay, rows = self._training.replay, arrays["rows"].view(ROW)
        replay.rows[: len(rows)] = rows
        replay.priorities.set(np.arange(len(rows)), arrays["priorities"])
        replay.steps, replay.written = about.bookmark.steps, about.written
        replay.top_priority, self._pieces = about.top_priority, about.pieces
        for piece in about.pieces:
            content = zlib.decompress((self._folder / _piece_name(piece)).read_bytes())
            saved, positions = safetensors.numpy.load(content), replay.positions_of(*piece)
            frames = torch.tensor(saved["frames"], device=replay.frames.device)
            replay.frames[torch.from_numpy(positions)] = frames
            replay.memories[positions] = saved["memories"]


def _piece_name(piece: tuple[int, int]) -> str:
    return f"{file_names.CHECKPOINT_PREFIX}frames-{piece[0]}-{piece[1]}.zlib"


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (safetensors.SafetensorError, zlib.error, FileNotFoundError, KeyError, ValueError):
        raise InputError("the checkpoint is damaged; remove it to start afresh") from None
