"""The public model classes, `Machine` and `Generator`, and the methods that they share."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import polars as pl

from unifilar._core import InputError, resolve_discount, save_file
from unifilar._data import (
    ReadingOptions,
    TabularPomdp,
    Transducer,
    collect_notes,
    is_unifilar,
    pomdp_to_generator,
    read_object,
)
from unifilar._machines.exports.formats import ExportOptions, export_model
from unifilar._machines.exports.graphs import render_html, to_networkx
from unifilar._machines.inference.sampling import sample_table
from unifilar._machines.monitoring.anomaly import DEFAULT_FALSE_ALARM_RATE, label_episodes
from unifilar._machines.monitoring.labels import Score, check_label_options, label_log, score_log
from unifilar._machines.monitoring.log_reader import read_log_for_model, show_remarks_once
from unifilar._machines.monitoring.online_filter import Filter
from unifilar._machines.monitoring.prediction import predict_next
from unifilar._machines.monitoring.series_prediction import predict_series
from unifilar._machines.monitoring.series_samples import sample_series_table
from unifilar._machines.planners.point_based import BeliefPlan, plan_for_user

if TYPE_CHECKING:
    import networkx as nx


class Automaton(Transducer):
    """The base class of `Machine` and `Generator`, which adds methods to the stored fields."""

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Load a model from its JSON file.

        Args:
            path: The file, such as the `machine.json` or `generator.json` of a run.

        Returns:
            The model.

        Raises:
            InputError: If the file does not hold a valid model of this class.
            OSError: If the file cannot be opened.
        """
        try:
            return cls._parse(Path(path).read_text("utf-8-sig"))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path}: The file is not UTF-8 text.") from None

    def save(self, path: str | PathLike[str]) -> None:
        """Save the model as a JSON file, which `load` can read.

        Args:
            path: The file to write. A different file at that path is moved to `replaced/N`.

        Raises:
            OSError: If the file cannot be written.
        """
        save_file(path, self.export("json").encode())

    def export(
        self,
        format: str | PathLike[str],
        *,
        discount: float | None = None,
        share: float | None = None,
        names: bool | None = None,
    ) -> Any:
        """Return the model in another format, or write it to a file.

        Args:
            format: One of "json", "dot", "graphml", "mermaid", "prism", "pomdp", "svg", "pdf",
                "png" and "tikz". It may also be a file to write, such as "policy.svg", whose
                extension gives the format.
            discount: The discount of a .POMDP file. The default is that of the run which learned
                the model, or else 0.99.
            share: For a drawing, the fraction of the training steps that the drawn transitions must
                cover. The most frequent ones are kept. By default, a figure keeps as many as fit on
                a page.
            names: For a drawing, whether to name each state by its most common history. By default,
                "svg", "pdf", "png" and "tikz" do so. States that emit measurements are named by
                their typical readings instead, by default in every drawing.

        Returns:
            None if a file was written. Otherwise the text, or bytes for "pdf" and "png".

        Raises:
            InputError: If the format is unknown, an option does not apply to it, or the model is
                too large for it.

        Examples:
            >>> import unifilar
            >>> model = unifilar.learn(["tick", "tock"] * 1000, learner="search").model
            >>> print(model.export("mermaid"), end="")
            flowchart LR
              s0(("0"))
              s1(("1"))
              s0 -->|"tock"| s1
              s1 -->|"tick"| s0
            >>> model.export("clock.dot")
        """
        discount = self.discount if discount is None else discount
        return export_model(self, format, ExportOptions(discount, share, names))

    def to_networkx(self) -> "nx.MultiDiGraph[int | str]":
        """Convert the model to a NetworkX graph.

        Returns:
            A graph with a node for each state, whose attribute `start` is its start probability.
            Each transition is an edge with the attributes `action`, `observation`, `reward`,
            `probability` and `count`, and its median `wait` if it has one. Terminations lead to the
            node `"end"`. In a generator of measurements, nodes also have their typical `readings`,
            edges have no `observation`, and negligible transitions are left out.
        """
        return to_networkx(self)

    def label(
        self,
        log: Any,
        smooth: bool = False,
        beliefs: bool = False,
        *,
        inputs: Any = None,
        by: Literal["step", "episode"] = "step",
        false_alarms: float = DEFAULT_FALSE_ALARM_RATE,
        **reading: Any,
    ) -> pl.DataFrame:
        """Label each row of a log with its state, or say which of its episodes are anomalous.

        Args:
            log: A path, a data frame, arrays or a list. If it has the columns of the log that the
                model was learned from, it is read with the same options.
            smooth: Whether each row's state is inferred from its whole episode, and not only from
                the rows so far.
            beliefs: Whether to add the probability of each state, as `belief_0`, `belief_1`, ...
            inputs: The actions, if `log` is a sequence of symbols.
            by: "step" labels each row, and "episode" gives a verdict on each episode.
            false_alarms: The fraction of normal episodes that may be called anomalous.
            **reading: Reading options, as for `learn`. They override the model's saved ones.

        Returns:
            A frame in the log's own order. By step, each row has the most likely `state`, its
            `certainty`, the step's `probability` and `surprise`, the `predicted` symbol and
            any `flag`. By episode, each row has the anomaly score (`oddness`), the
            `threshold`, and whether the episode is `anomalous` and `unfinished`. If the model and
            the log have times, a step also has `wait` and `wait_tail`, and an episode has `slow`.

        Raises:
            InputError: If an option is invalid, or the log cannot be read or does not fit the
                model.

        Examples:
            >>> import unifilar
            >>> model = unifilar.learn(["tick", "tock"] * 1000, learner="search").model
            >>> labels = model.label(["tick", "tock", "tock"])
            >>> labels.select("observation", "state", "probability", "flag").rows()
            [('tick', 0, 0.5, None), ('tock', 1, 1.0, None), ('tock', 1, 0.0, 'ruled out')]
        """
        check_label_options(by, smooth, beliefs)
        data = read_log_for_model(self, log, reading, inputs)
        if by == "step":
            labels = label_log(self, data, smooth, beliefs)
        else:
            labels = label_episodes(self, data, false_alarms)
        show_remarks_once(self, collect_notes(data), data.remarks.warnings)
        return labels

    def filter(
        self,
        *,
        midway: bool = False,
        false_alarms: float = DEFAULT_FALSE_ALARM_RATE,
        hide_rewards: bool = False,
    ) -> Filter:
        """Create a filter, which tracks the state of a running system one step at a time.

        Args:
            midway: Whether episodes are joined after their start, in an unknown state.
            false_alarms: The fraction of normal episodes that may be called anomalous.
            hide_rewards: Whether steps come without their rewards. The filter then marginalises
                over them, as a policy from `plan(hide_rewards=True)` expects.

        Returns:
            A new filter. A model's filters share their tables, so each one is cheap to create.

        Raises:
            InputError: If `hide_rewards` is set, and the model is a context model that has too
                many transitions to list.

        Examples:
            >>> import unifilar
            >>> model = unifilar.learn(["tick", "tock"] * 1000, learner="search").model
            >>> tracker = model.filter()
            >>> tracker.step("tick").state
            0
            >>> tracker.belief
            {0: 1.0}
            >>> tracker.step("tick").flag
            'ruled out'
        """
        return Filter(self, midway, false_alarms, hide_rewards)

    def score(self, log: Any, *, inputs: Any = None, **reading: Any) -> Score:
        """Measure how well the model predicts a log.

        Args:
            log: A path, a data frame, arrays or a list, as for `label`.
            inputs: The actions, if `log` is a sequence of symbols.
            **reading: Reading options, as for `learn`. They override the model's saved ones.

        Returns:
            The log losses in bits per step, and counts of what the model cannot explain.

        Raises:
            InputError: If an option is invalid, or the log cannot be read or does not fit the
                model.

        Examples:
            Only the first of these four steps is uncertain, and it costs one bit.

            >>> import unifilar
            >>> model = unifilar.learn(["tick", "tock"] * 1000, learner="search").model
            >>> score = model.score(["tick", "tock", "tick", "tock"])
            >>> score.steps, round(score.loss, 2), score.unexplained
            (4, 0.25, 0)
        """
        data = read_log_for_model(self, log, reading, inputs)
        show_remarks_once(self, collect_notes(data), data.remarks.warnings)
        return score_log(self, data)

    def predict(self, history: Any = (), action: Any = None, **reading: Any) -> pl.DataFrame:
        """Predict the outcome of the next step.

        Args:
            history: A log, as for `label`. The prediction continues its last episode.
            action: The next action, if the model has actions. Numeric inputs are given as for
                `Filter.step`.
            **reading: Reading options, as for `learn`. They override the model's saved ones.

        Returns:
            A frame with the columns `observation`, `reward`, `terminated` and
            `probability`, with the most likely outcome first. It is empty if the training data
            never continued past such a history. A generator of measurements adds the mean and the
            standard deviation of each measurement given the outcome, as `predicted_NAME` and
            `spread_NAME`.

        Raises:
            InputError: If the history cannot be read or has terminated, or if the model never saw
                this action after such a history.

        Examples:
            >>> import unifilar
            >>> model = unifilar.learn(["tick", "tock"] * 1000, learner="search").model
            >>> model.predict(["tock", "tick"]).select("observation", "probability").rows()
            [('tock', 1.0)]
        """
        if self.emissions is not None:
            return predict_series(self, history, action, reading)
        return predict_next(self, history, None if action is None else str(action), reading)

    def sample(self, steps: int, *, seed: int = 0) -> pl.DataFrame:
        """Sample episodes, with each action drawn uniformly from those that its state has tried.

        Args:
            steps: The total number of steps. A new episode starts after each termination.
            seed: The seed of the random number generator.

        Returns:
            A frame with the columns `episode`, `action`, `observation`, `reward`,
            `terminated` and `state`. It has a row for each step, and one for each episode's
            first observation if episodes have one. For a generator of measurements, the parts of
            the action and of the observation have columns of their own, named as in its data.

        Raises:
            InputError: If `steps` or `seed` is out of range, or no transition leaves the start.

        Examples:
            >>> import unifilar
            >>> model = unifilar.learn(["tick", "tock"] * 1000, learner="search").model
            >>> model.sample(4, seed=1)["observation"].to_list()
            ['tock', 'tick', 'tock', 'tick']
        """
        return (sample_series_table if self.emissions else sample_table)(self, steps, seed)

    def plan(
        self,
        discount: float | None = None,
        *,
        hide_rewards: bool = False,
        seconds: float | None = None,
        precision: float | None = None,
    ) -> BeliefPlan:
        """Compute a policy over beliefs that maximises the discounted return in the model.

        It uses a point-based search between a lower and an upper bound, as HSVI and SARSOP do, or
        plain value iteration if every history determines the state. Measurements are approximated
        by symbols for planning, and the policy then acts on the exact filter's beliefs.

        Args:
            discount: The discount factor, from 0 to 0.999. The default is that of the run or the
                .POMDP file that the model came from, or else 0.99.
            hide_rewards: Whether the policy must act without seeing its rewards, as POMDP solvers
                assume. Its beliefs must then come from `filter(hide_rewards=True)`.
            seconds: The time limit. By default, the work is limited to about 15 seconds by
                counting operations, so that the result is repeatable.
            precision: The gap between the bounds at which to stop, in units of reward. By default,
                it is 0.002% of the value, and the search also stops once the policy has long
                stopped improving.

        Returns:
            The policy. Its `action` method takes the `belief` of a filter. It earns at least its
            `value`, and no policy earns more than its `upper_bound`.

        Raises:
            InputError: If the model has no actions or is too large, or an argument is out of range.

        Examples:
            >>> import unifilar
            >>> log = [("work", "paid", 1), ("rest", "unpaid", 0), ("rest", "unpaid", 0)] * 500
            >>> model = unifilar.learn(log, learner="search").model
            >>> plan = model.plan(discount=0.9)
            >>> plan.action(model.filter().belief), round(plan.value, 2)
            ('work', 10.0)
        """
        discount = resolve_discount(discount, self.discount)
        return plan_for_user(self, discount, hide_rewards, seconds, precision)

    def __repr__(self) -> str:
        counts = f"{len(self.states)} states, {len(self.transitions)} transitions"
        return f"<{type(self).__name__}: {counts}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return render_html(self)


class Machine(Automaton):
    """An ε-machine: a unifilar automaton whose states are the causal states of a system.

    Unifilar means that a state, an action, an observation and a reward determine the next state.
    Once the state is known, it therefore stays known. Get a machine from `Learned.machine` or
    `Machine.load`. Machines are immutable.

    Attributes:
        states: The states, whose ids run from 0.
        start: The joint distribution of an episode's first observation and first state.
        transitions: The transitions. Each has a `source`, an `action`, an `observation`, a
            `reward`, a `target` (None if the episode ends), a `probability` and a `count`.
    """

    format: Literal["unifilar.machine"] = "unifilar.machine"


class Generator(Automaton):
    """A model that need not be unifilar: a hidden Markov model or a context model.

    One state, action, observation and reward may lead to several next states, so filtering gives a
    belief over states. Get a generator from `Learned.generator` or `Generator.load`. It has the
    same attributes and methods as a `Machine`.
    """

    format: Literal["unifilar.generator"] = "unifilar.generator"

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Load a generator from its JSON file, or from a POMDP in Cassandra's format.

        Args:
            path: The file, such as the `generator.json` of a run. A name that ends in `.pomdp`, in
                any case, is read as a POMDP, whose states are numbered in the file's order.

        Returns:
            The generator.

        Raises:
            InputError: If the file does not hold a valid generator or POMDP.
            OSError: If the JSON file cannot be opened.
        """
        if Path(path).suffix.lower() != ".pomdp":
            return super().load(path)
        pomdp = cast(TabularPomdp, read_object(path, ReadingOptions(format="pomdp")))
        return cls.model_construct(**dict(pomdp_to_generator(pomdp)))


def parse_machine(text: str | bytes) -> Machine:
    """Parse the content of `machine.json`, and raise `InputError` if it is invalid."""
    return Machine._parse(text)


def parse_generator(text: str | bytes) -> Generator:
    """Parse the content of `generator.json`, and raise `InputError` if it is invalid."""
    return Generator._parse(text)


def load_model(path: str | PathLike[str]) -> Machine | Generator:
    """Load a machine or a generator, whichever the file holds."""
    model = Automaton.load(path)
    return (Machine if is_unifilar(model) else Generator).model_construct(**dict(model))
