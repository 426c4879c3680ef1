"""What the commands show."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from unifilar import Machine
from unifilar._specs.result import Result

_LISTED_TRANSITIONS = 20

ShowProgress = Callable[[str, float | None], None]


def say(line: str) -> None:
    print(_harmless(line), flush=True)


def complain(message: str) -> None:
    print(f"Error: {_harmless(message)}", file=sys.stderr)


def _harmless(text: str) -> str:
    """Users' symbols may hold escape codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """Shown on a terminal only."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, fraction: float | None) -> None:
            nonlocal task
            if stage != bar.tasks[0].description:
                bar.remove_task(task)
                task = bar.add_task(stage, total=None if fraction is None else 1)
            bar.update(task, completed=fraction or 0)

        yield show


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
    for warning in result.verdict.warnings:
        say(f"Warning: {warning.message}")


def list_transitions(machine: Machine) -> None:
    """Only for a machine small enough to read."""
    if len(machine.transitions) > _LISTED_TRANSITIONS:
        return
    for t in machine.transitions:
        action = "" if t.action is None else f"{t.action} / "
        reward = f" (reward {t.reward:g})" if t.reward else ""
        target = "end" if t.target is None else t.target
        say(f"  {t.source} -> {target}  {action}{t.observation}{reward}  p = {t.probability:.3f}")
