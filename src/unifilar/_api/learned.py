"""The result of `unifilar.learn`."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import gymnasium
import polars as pl

from unifilar._api.actors import PolicyActor
from unifilar._api.controllers import Controller
from unifilar._api.execution import reading_notes, warning_messages
from unifilar._core import InputError, file_names, format_count, make_rng, validate_fields
from unifilar._data import Transducer, figures_to_frame
from unifilar._envs import EnvironmentSpaces, open_environment
from unifilar._inspection import states_to_frame
from unifilar._learning import (
    LEARNED_ENCODER,
    Result,
    describe_machine_result,
    read_policy,
    reduce_run_policy,
    render_report,
    render_summary_html,
)
from unifilar._machines import (
    DEFAULT_CONTROLLER_NODES,
    Generator,
    Machine,
    ModelPolicy,
    PolicyPlayer,
    parse_generator,
    parse_machine,
)
from unifilar._runs import KINDS, check_folder_kind, save_files

_REQUIRED_FILES = (
    file_names.MACHINE,
    file_names.RESULT,
    file_names.SPEC,
    file_names.METRICS,
)


class Learned:
    """A finished learning run, as returned by [`learn`][unifilar.learn] or `Learned.load`.

    In a notebook, it is displayed as its verdict and a drawing of its machine, or of its hidden
    states if the recommended model is a generator of measurements.
    """

    def __init__(self, _files: Mapping[str, bytes], /) -> None:
        self._files = dict(_files)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Load a run from the folder that `save` or the `--out` flag wrote.

        Args:
            folder: The run's folder.

        Returns:
            The run.

        Raises:
            InputError: If the folder does not hold a finished learning run.
        """
        check_folder_kind(Path(folder), "machine")
        paths = [
            Path(folder, name) for name in (*_REQUIRED_FILES, *KINDS["machine"].optional_files)
        ]
        files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        if missing := [name for name in _REQUIRED_FILES if name not in files]:
            raise InputError(f"The folder {folder} holds no {missing[0]}.")
        return cls(files)

    @cached_property
    def machine(self) -> Machine:
        """The learned ε-machine."""
        return parse_machine(self._files[file_names.MACHINE])

    @cached_property
    def generator(self) -> Generator | None:
        """The generator if it is the recommended model, and otherwise None."""
        content = self._files.get(file_names.GENERATOR)
        return None if content is None else parse_generator(content)

    @property
    def model(self) -> Machine | Generator:
        """The recommended model: the generator if there is one, and otherwise the machine."""
        return self.generator or self.machine

    @cached_property
    def encoder(self) -> Any:
        """The run's RNN, as a `torch.nn.Module` that reads raw observations.

        Call it as `states, state = encoder(observations, actions, rewards, state)`, which
        [`forward`][unifilar._learning.neural.raw_encoder.LearnedEncoder.forward] describes. The
        states are those of `CausalStates(env, learned, continuous=True)`.

        Raises:
            InputError: If the run trained no RNN.
        """
        saved, spaces = get_saved_encoder(self), None
        if content := self._files.get(file_names.SPACES):
            spaces = validate_fields(EnvironmentSpaces, json.loads(content))
        return LEARNED_ENCODER.load()(saved, self.model, spaces)

    @property
    def outcome(self) -> str:
        """The outcome of the verdict: "reliable", "uncertain", "approximation" or "failed"."""
        return Result.model_validate(self.result).verdict.outcome

    def actor(self, env: "gymnasium.Env[Any, Any] | None" = None, *, seed: int = 0) -> PolicyActor:
        """Return an actor that plays the recommended policy in your own environment loop.

        Args:
            env: The environment whose observations and actions the actor should use. Without one,
                the actor takes the model's observation symbols and returns action names.
            seed: The seed of the random action that is taken where the policy has none.

        Returns:
            An actor, whose `begin(observation)` and `step(observation, reward)` each return the
            next action. Its `flags` say when the model could not explain a step.

        Raises:
            InputError: If the run has no policy, or the environment lacks the model's actions.
        """
        return PolicyActor(PolicyPlayer(*self._policy, make_rng(seed, "actor")), env)

    @cached_property
    def _policy(self) -> tuple[ModelPolicy, Transducer]:
        return read_policy(self._files)

    def controller(
        self, max_nodes: int = DEFAULT_CONTROLLER_NODES, *, env: Any = None
    ) -> Controller:
        """Reduce the recommended policy to a small finite-state controller.

        Nodes are merged and removed while the controller's value in the model stays within 0.5%,
        and then further if `max_nodes` requires it. That takes a few seconds at most.

        Args:
            max_nodes: The most nodes that the controller may have, from 1 to 200.
            env: An environment in which to play the controller and the full policy, as an
                instance, a function that makes one, or `"gym:ID"`.
                By default, they are played only if the run's is built in.

        Returns:
            The controller. Its `summary` says what the reduction costs.

        Raises:
            InputError: If the run has no policy, `max_nodes` is out of range, the model is too
                large, or the environment lacks the model's actions.

        Examples:
            >>> import unifilar
            >>> log = [("work", "paid", 1), ("rest", "unpaid", 0), ("rest", "unpaid", 0)] * 500
            >>> controller = unifilar.learn(log, learner="search").controller()
            >>> "work" in controller.nodes["action"]
            True
        """
        with nullcontext() if env is None else open_environment(env) as environment:
            return Controller(reduce_run_policy(self._files, max_nodes, environment))

    @property
    def result(self) -> dict[str, Any]:
        """The contents of `result.json`: the verdict, the measures, the plan and the returns."""
        result: dict[str, Any] = json.loads(self._files[file_names.RESULT])
        return result

    @property
    def figures(self) -> pl.DataFrame:
        """The run's key figures, worded as in the dashboard and the report.

        The columns are `group`, `name`, `value`, `text` and `settings`.
        """
        return figures_to_frame(describe_machine_result(Result.model_validate(self.result)))

    @property
    def hidden_states(self) -> pl.DataFrame | None:
        """A row for each state of a generator of measurements, or None for any other model.

        The columns are `state`, `name`, `share`, `dwell_steps` and `dwell_time`, and then the
        statistics of the data's own columns, such as `mean_NAME`, `sd_NAME` and `median_NAME`.
        """
        description = Result.model_validate(self.result).hidden_states
        return None if description is None else states_to_frame(description)

    @property
    def warnings(self) -> list[str]:
        """The verdict's warnings, with the most serious first."""
        return warning_messages(self.result)

    @property
    def notes(self) -> list[str]:
        """The assumptions that were made in reading the log."""
        return reading_notes(self.result)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the run's files into a folder.

        Args:
            folder: The folder to write to. If it holds a different run, that run moves to
                `replaced/N` inside it.
        """
        save_files(self._files, Path(folder), "machine")

    def report(self, path: str | PathLike[str]) -> None:
        """Write a self-contained HTML report that opens without a network.

        Args:
            path: The file to write.
        """
        Path(path).write_text(render_report(self._files), "utf-8")

    def __repr__(self) -> str:
        result = Result.model_validate(self.result)
        noun = "hidden state" if result.hidden_states else "state"
        states, warnings = format_count(result.headline_states, noun), len(self.warnings)
        return f"<Learned, {self.outcome}: {states}, {format_count(warnings, 'warning')}>"

    def _repr_html_(self) -> str:
        return render_summary_html(Result.model_validate(self.result), self.machine)


def get_saved_encoder(learned: Learned) -> bytes:
    """Return the file of a run's RNN, or raise `InputError` if the run trained none."""
    if file_names.ENCODER not in learned._files:
        raise InputError(
            'This run has no RNN encoder. Learn it again with learner="rnn", and with enough time '
            "to train one if you set `seconds`."
        )
    return learned._files[file_names.ENCODER]


def read_run_file(learned: Learned, name: str) -> bytes:
    """Return the content of one of a run's files, or raise `InputError` if it has no such file."""
    if name not in learned._files:
        raise InputError(f"This run has no {name}.")
    return learned._files[name]
