"""What the commands show."""

import sys
from typing import TextIO

from unifilar._machines import Machine

_LISTED_TRANSITIONS = 20


def say(line: str, to: TextIO | None = None) -> None:
    print(_harmless(line), file=to, flush=True)


def say_remarks(notes: list[str], warnings: list[str], to: TextIO | None = None) -> None:
    for line in (*(f"Note: {note}" for note in notes), *(f"Warning: {one}" for one in warnings)):
        say(line, to)


def complain(message: str) -> None:
    print(f"Error: {_harmless(message)}", file=sys.stderr)


def _harmless(text: str) -> str:
    """Users' symbols may hold escape codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def list_transitions(machine: Machine) -> None:
    """Only for a machine small enough to read."""
    if len(machine.transitions) > _LISTED_TRANSITIONS:
        return
    for t in machine.transitions:
        action = "" if t.action is None else f"{t.action} / "
        reward = f" (reward {t.reward:g})" if t.reward else ""
        target = "end" if t.target is None else t.target
        say(f"  {t.source} -> {target}  {action}{t.observation}{reward}  p = {t.probability:.3f}")
