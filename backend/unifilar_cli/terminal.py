"""What the commands show."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from unifilar import Machine
from unifilar._agents.result import AgentResult
from unifilar._causal.icp.result import InvarianceResult
from unifilar._causal.misa.spec import MisaResult
from unifilar._core.names import listed
from unifilar._learning.result import Result

if TYPE_CHECKING:
    from unifilar._experiments.summary import Row

_LISTED_TRANSITIONS = 20


def say(line: str) -> None:
    print(_harmless(line), flush=True)


def complain(message: str) -> None:
    print(f"Error: {_harmless(message)}", file=sys.stderr)


def _harmless(text: str) -> str:
    """Users' symbols may hold escape codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def summarise(result: Result) -> None:
    held_out, measures = result.verdict.held_out, result.measures
    episodes = result.data.episodes
    kind = ("recording" if result.data.recording else "episode") + "s" * (episodes != 1)
    say(f"Data: {result.data.steps:,} steps in {episodes:,} {kind}")
    say(f"States: {result.states}")
    say(
        f"Held-out loss, bits a step: machine {held_out.machine:.4f}, RNN {held_out.rnn:.4f}, "
        f"memoryless {held_out.memoryless:.4f}"
    )
    say(
        f"Entropy rate {measures.entropy_rate:.4f} bits a step, "
        f"statistical complexity {measures.statistical_complexity:.4f} bits"
    )
    if result.truth:
        exact = "recovered exactly" if result.truth.exact else "not recovered exactly"
        say(f"True machine: {result.truth.states} states, {exact}")
    if result.plan:
        say(f"Plan: {', '.join(result.plan.actions)}")
    returns = [f"{name} {value:g}" for name, value in result.returns if value is not None]
    if returns:
        say(f"Returns: {', '.join(returns).replace('_', ' ')}")
    if returns and result.discounted_returns.value_iteration is not None:
        discounted, error = result.discounted_returns, result.discounted_return_errors
        say(
            f"Value iteration at discount {result.discount:g}: {discounted.value_iteration:.4g} "
            f"± {error.value_iteration or 0:.2g}"
        )
    for warning in result.verdict.warnings:
        say(f"Warning: {warning.message}")


def summarise_agent(result: AgentResult) -> None:
    say(f"Training: {result.steps:,} steps in {result.episodes:,} episodes")
    if result.states is not None:
        say(f"States: {result.states}")
    error = "" if result.return_error is None else f" ± {result.return_error:.2g}"
    say(f"Mean return: {result.mean_return:.4g}{error}")
    if result.pixels and result.pixels.success is not None:
        say(f"Right goal: {result.pixels.success:.0%} of the test episodes")
    if result.pixels and result.pixels.cut_off:
        say(f"Test episodes that were cut off: {result.pixels.cut_off}")
    for warning in result.warnings:
        say(f"Warning: {warning}")


def summarise_features(result: InvarianceResult) -> None:
    rows = sum(result.environments.values())
    say(f"Data: {rows:,} transitions in {len(result.environments)} environments")
    if result.unused_columns:
        say(f"Columns not used: {listed(result.unused_columns)}")
    for target in result.targets:
        parents = [f"{name} (p = {target.p_values[name]:.2g})" for name in target.parents or ()]
        say(f"  {target.name} <- {', '.join(parents) or 'none found'}: {target.status}")
    say(result.summary)
    for warning in result.warnings:
        say(f"Warning: {warning.message}")


def summarise_misa(result: MisaResult) -> None:
    say(f"{result.measure} (trivial: {result.trivial:.3g})")
    for one in result.methods:
        error = "" if one.unseen_error is None else f" ± {one.unseen_error:.2g}"
        say(f"  {one.method}: {one.training:.3g} in training, {one.unseen:.3g}{error} unseen")
    for warning in result.warnings:
        say(f"Warning: {warning}")


def show_table(rows: Sequence["Row"]) -> None:
    from unifilar._experiments.exports import cells_of

    lines = cells_of(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def list_transitions(machine: Machine) -> None:
    """Only for a machine small enough to read."""
    if len(machine.transitions) > _LISTED_TRANSITIONS:
        return
    for t in machine.transitions:
        action = "" if t.action is None else f"{t.action} / "
        reward = f" (reward {t.reward:g})" if t.reward else ""
        target = "end" if t.target is None else t.target
        say(f"  {t.source} -> {target}  {action}{t.observation}{reward}  p = {t.probability:.3f}")
