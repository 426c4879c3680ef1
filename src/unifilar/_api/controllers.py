"""The result of `Learned.controller`."""

from html import escape
from os import PathLike
from typing import Any

import gymnasium
import polars as pl

from unifilar._api.actors import PolicyActor
from unifilar._core import format_count, make_rng
from unifilar._learning import ReducedPolicy
from unifilar._machines import export_controller, make_controller_player, render_controller_html

_EDGE_SCHEMA = {
    "source": pl.Int64,
    "observation": pl.String,
    "reward": pl.Float64,
    "target": pl.Int64,
    "probability": pl.Float64,
}


class Controller:
    """A finite-state controller, from [`Learned.controller`][unifilar.Learned.controller].

    Each node has an action, and each observation leads to a next node. In a notebook, a controller
    is displayed as its summary and a drawing.

    Attributes:
        summary: A few sentences on what the controller earns, and what the reduction costs.
        value: Its exact discounted return in the run's model.
        mean_return: Its mean undiscounted return in the environment, or None if it was not played.
        policy_return: The same for the full policy, on the same seeds.
    """

    def __init__(self, _reduced: ReducedPolicy, /) -> None:
        self._graph, view, self._model = _reduced
        self.summary, self.value = view.summary, view.value
        self.mean_return = view.trial.mean_return if view.trial else None
        self.policy_return = view.trial.policy_return if view.trial else None

    @property
    def nodes(self) -> pl.DataFrame:
        """A row for each `node`, with its `action` and its `share` of the discounted steps."""
        nodes = enumerate(self._graph.nodes)
        return pl.DataFrame([{"node": index, **node.model_dump()} for index, node in nodes])

    @property
    def edges(self) -> pl.DataFrame:
        """A row for each `source` node, `observation` and `reward`, with the `target` node.

        The source is null at the start of an episode. `probability` is that of the step from its
        source, in the model.
        """
        return pl.DataFrame([edge.model_dump() for edge in self._graph.edges], _EDGE_SCHEMA)

    def actor(self, env: "gymnasium.Env[Any, Any] | None" = None, *, seed: int = 0) -> PolicyActor:
        """Return an actor that plays the controller, as `Learned.actor` plays the full policy.

        Args:
            env: The environment whose observations and actions the actor should use. Without one,
                the actor takes the model's observation symbols and returns action names.
            seed: The seed of the random action that replaces a masked one.

        Returns:
            An actor, whose `belief` gives its current node.

        Raises:
            InputError: If the environment lacks the model's actions.
        """
        player = make_controller_player(self._graph, self._model, make_rng(seed, "actor"))
        return PolicyActor(player, env)

    def export(self, format: str | PathLike[str]) -> Any:
        """Return the controller in another format, or write it to a file.

        Args:
            format: One of "json", "dot", "graphml", "mermaid", "svg", "pdf", "png" and "tikz". It
                may also be a file to write, whose extension gives the format. JSON and GraphML hold
                every edge, and a drawing leaves out steps whose probability is under 0.1%.

        Returns:
            None if a file was written. Otherwise the text, or bytes for "pdf" and "png".

        Raises:
            InputError: If the format is unknown.
        """
        return export_controller(self._graph, format)

    def __repr__(self) -> str:
        return (
            f"<Controller: {format_count(len(self._graph.nodes), 'node')}, value {self.value:.4g}>"
        )

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.summary)}</p>{render_controller_html(self._graph)}"
