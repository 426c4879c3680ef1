"""The verdict on a machine: the figures, and what they mean in plain words."""

from collections import Counter
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from unifilar._core import Record, counted, listed
from unifilar._data import Episodes, Transition, actions_of, dead_ends_of, rows_of, symbols_of
from unifilar._learning.diagnostics.advice import Advice
from unifilar._learning.diagnostics.rivals import Rival, is_clear
from unifilar._machines import Machine

RARE_VISITS = 30
_LISTED = 50
_NAMED = 10
_THIN_STEPS = 1_000
_UNEXPLAINED_SHARE = 0.001
_WIDE_INTERVAL = 0.5
_SETTLED_SHARE = 0.8
_DOUBTFUL_OBSERVATIONS = 0.01
_RECURRENT_SHARE = 0.85
_AFTER_GAPS_SHARE = 0.5


class HeldOut(Record):
    """Log-losses in bits a step, on steps that neither model was fitted to."""

    steps: int
    states: int = Field(
        description="Of the machine that was scored, before these steps were added."
    )
    machine: float
    rnn: float | None = Field(description="Null where the learner trains none.")
    memoryless: float = Field(description="A model that knows the action and no history.")
    gap_error: float | None = Field(description="The standard error of `machine` less `rnn`.")
    unexplained: float = Field(description="The share of steps that the machine rules out.")
    rivals: list[Rival] = Field(default=[], description="On the same steps.")


class Caution(Record):
    code: Literal[
        "worse_than_rnn",
        "worse_than_rival",
        "missing_states",
        "mixed_states",
        "unexplained_steps",
        "thin_data",
        "doubtful_transitions",
        "no_finite_machine",
        "not_stationary",
        "unclear_symbols",
        "rounded_rewards",
        "approximate",
        "reading",
        "dead_end",
        "many_gaps",
        "drift",
        "ruled_out_steps",
        "out_of_time",
        "environment",
    ]
    message: str


class Untried(Record):
    state: int
    action: str | None


class Verdict(Record):
    """Lists hold at most 50 entries; the warnings give the full numbers."""

    warnings: list[Caution] = Field(description="Empty when no check found a reason for doubt.")
    held_out: HeldOut
    advice: Advice | None = Field(
        default=None, description="Null in results from before generators."
    )
    states_from_a_quarter: int = Field(
        description="The states that a quarter of the data supports."
    )
    rare_states: list[int] = Field(description=f"Visited fewer than {RARE_VISITS} times.")
    untried_actions: list[Untried]
    doubtful_transitions: list[Transition] = Field(
        description="Another target would fit the data almost as well."
    )
    widest_intervals: list[Transition] = Field(
        description="The ten least certain probabilities. machine.json has an interval on each."
    )


class GraphChecks(NamedTuple):
    """What the learner found out about its graph, for ``judge``."""

    mixed_states: list[int]
    states_from_a_quarter: int
    doubtful_transitions: list[Transition]
    # The size of a machine that the data clearly prefers, if one was found.
    better_states: int | None = None
    # Those after a gap, before the state was known again.
    unsure_steps: int = 0
    # The mean surprise along a log that drifts; and the steps of it that the machine rules out.
    drift: list[float] | None = None
    ruled_out: int = 0
    # The budget, if it ran out.
    spent_seconds: float | None = None


def judge(
    machine: Machine,
    held_out: HeldOut,
    checks: GraphChecks,
    episodes: Episodes,
    unclear: float | None,
    advice: Advice | None = None,
) -> Verdict:
    """``unclear`` is the share of observations between two symbols; None if none were learned."""
    steps = episodes.steps
    visits: Counter[int] = Counter()
    for transition in machine.transitions:
        visits[transition.source] += transition.count
    rows = rows_of(machine)
    dead_ends = dead_ends_of(machine)
    states = [state for state in range(len(machine.states)) if state not in dead_ends]
    rare = [state for state in states if visits[state] < RARE_VISITS]
    actions = actions_of(machine)
    untried = [Untried(state=s, action=a) for s in states for a in actions if (s, a) not in rows]
    widest = sorted(machine.transitions, key=_width, reverse=True)[:10]
    fragile = len(machine.states) - checks.states_from_a_quarter
    messages = {
        "out_of_time": _late(checks.spent_seconds),
        "worse_than_rnn": _worse_than_rnn(held_out),
        "worse_than_rival": _worse_than_rival(held_out),
        "drift": _drifting(checks.drift),
        "ruled_out_steps": _ruled_out(checks.ruled_out),
        "missing_states": _bettered(checks.better_states),
        "mixed_states": _mixed(checks.mixed_states),
        "unexplained_steps": _unexplained(held_out),
        "no_finite_machine": _unsettled(len(machine.states), checks.states_from_a_quarter),
        "thin_data": _thin(steps, len(rare), len(untried), fragile, widest),
        "doubtful_transitions": _doubtful(len(checks.doubtful_transitions)),
        "not_stationary": _transient((visits.total() + checks.unsure_steps) / steps),
        "unclear_symbols": _unclear(machine, unclear),
        "rounded_rewards": _rounded(machine),
        "many_gaps": _many_gaps(episodes),
        "dead_end": _dead_end(machine, dead_ends),
    }
    return Verdict(
        warnings=[
            Caution.model_validate({"code": code, "message": message})
            for code, message in messages.items()
            if message
        ],
        held_out=held_out,
        advice=advice,
        states_from_a_quarter=checks.states_from_a_quarter,
        rare_states=rare[:_LISTED],
        untried_actions=untried[:_LISTED],
        doubtful_transitions=checks.doubtful_transitions[:_LISTED],
        widest_intervals=widest,
    )


def _width(transition: Transition) -> float:
    low, high = transition.interval or (0, 0)
    return high - low


def _worse_than_rnn(held_out: HeldOut) -> str | None:
    if held_out.rnn is None or held_out.gap_error is None:
        return None
    gap = held_out.machine - held_out.rnn
    if not is_clear(gap, held_out.gap_error, held_out.steps):
        return None
    return (
        f"The machine predicts held-out data worse than the RNN, by {gap:.3f} bits a step. "
        "It has probably lost something that matters, so states may be missing."
    )


def _worse_than_rival(held_out: HeldOut) -> str | None:
    better = [one for one in held_out.rivals if one.clearly_better and one.name != "rnn"]
    if not better:
        return None
    leads = (
        f"{one.description} ({one.gap:.3f} bits a step)"
        for one in sorted(better, key=lambda x: x.loss)
    )
    return (
        f"On held-out data the machine is beaten by {'; '.join(leads)}. "
        "Read its graph and its measures as an approximation."
    )


def _late(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return (
        f"The budget of {seconds:g} s ran out, so this is the best machine found by then, and its "
        "checks were cut short. More time may give another."
    )


def _drifting(surprises: list[float] | None) -> str | None:
    if surprises is None:
        return None
    return (
        "The system drifts: what follows a state changes along the log. Its fifths cost "
        f"{', '.join(f'{bits:.2f}' for bits in surprises)} bits a step. The machine is an average "
        "over them, and may not hold for what comes later."
    )


def _ruled_out(steps: int) -> str | None:
    if not steps:
        return None
    return (
        f"The machine rules out {counted(steps, 'step')} of the data that it was learned from. "
        "Something happened there that it has no place for."
    )


def _bettered(states: int | None) -> str | None:
    if states is None:
        return None
    return (
        f"The data clearly prefers another machine, of {counted(states, 'state')}. This "
        "discretiser merged histories that have different futures; try the default one."
    )


def _mixed(states: list[int]) -> str | None:
    if not states:
        return None
    named = ", ".join(map(str, states[:_NAMED])) + ", ..." * (len(states) > _NAMED)
    return (
        f"In {counted(len(states), 'state')} ({named}), what happens next still depends on the "
        "steps before. The system remembers more than this machine does, so read the graph as an "
        "approximation."
    )


def _unexplained(held_out: HeldOut) -> str | None:
    if held_out.unexplained <= _UNEXPLAINED_SHARE:
        return None
    return (
        f"The machine rules out {held_out.unexplained:.1%} of held-out steps, "
        "so it is missing transitions. More data would show them."
    )


def _unsettled(states: int, from_a_quarter: int) -> str | None:
    if from_a_quarter >= _SETTLED_SHARE * states:
        return None
    return (
        f"The number of states is still growing with the data: {from_a_quarter} from a quarter of "
        f"it, {states} from all. Either no finite machine fits, or this is too little data to find "
        "it. Read the graph as an approximation."
    )


def _thin(
    steps: int, rare: int, untried: int, fragile: int, widest: list[Transition]
) -> str | None:
    reasons = []
    if steps < _THIN_STEPS:
        reasons.append(f"only {counted(steps, 'step')} in all")
    if rare:
        reasons.append(f"{counted(rare, 'state')} visited fewer than {RARE_VISITS} times")
    if untried:
        reasons.append(f"{counted(untried, 'pair')} of state and action never tried")
    if fragile > 0:
        reasons.append(f"{counted(fragile, 'state')} that a quarter of it would not have shown")
    if widest and _width(widest[0]) > _WIDE_INTERVAL:
        reasons.append(f"a probability whose 95% interval is {_width(widest[0]):.2f} wide")
    if not reasons:
        return None
    return f"The data is thin: {'; '.join(reasons)}. States or transitions may be missing or wrong."


def _doubtful(count: int) -> str | None:
    if not count:
        return None
    return (
        f"For {counted(count, 'transition')}, another target fits the data almost as well. "
        "The target shown is a best guess."
    )


def _many_gaps(episodes: Episodes) -> str | None:
    if episodes.recording or not episodes.gaps.any():
        return None
    resumed = episodes.gaps[episodes.opens][np.cumsum(episodes.opens) - 1]
    share = resumed[~episodes.opens].mean()
    if share <= _AFTER_GAPS_SHARE:
        return None
    return (
        f"{share:.0%} of the steps come after a gap in their episode. What the system remembers "
        "from before a gap cannot be seen there, so states with a long memory may be missing."
    )


def _dead_end(machine: Machine, states: set[int]) -> str | None:
    names = {t.observation or "" for t in machine.transitions if t.target in states}
    if not names:
        return None
    return (
        f"Nothing was ever seen to follow {listed(sorted(names))}, so the machine stops there, in "
        f"state {min(states)}. If episodes end there, set ends to 'complete'."
    )


def _transient(recurrent_share: float) -> str | None:
    if recurrent_share >= _RECURRENT_SHARE:
        return None
    return (
        f"The machine covers only {recurrent_share:.0%} of the recording. The rest lay in states "
        "that never came back, so the process may have changed while it was recorded."
    )


def _rounded(machine: Machine) -> str | None:
    if machine.perception is None or not machine.perception.reward_levels:
        return None
    return (
        f"The rewards take many values, so each was rounded to one of "
        f"{len(machine.perception.reward_levels)}. States that differ by less were not told apart."
    )


def _unclear(machine: Machine, doubtful: float | None) -> str | None:
    symbols = symbols_of(machine)
    if doubtful is None or symbols is None:
        return None
    if symbols.cut:
        return (
            "The observations vary smoothly and form no separate clusters, so they were cut into "
            f"{len(symbols.names)} bins. The machine is one of those bins, and another cut would "
            "give another machine."
        )
    if len(symbols.names) == 1:
        return (
            "The observations form no separate clusters, so all of them became one symbol. "
            "The machine says nothing about them."
        )
    if doubtful <= _DOUBTFUL_OBSERVATIONS:
        return None
    return (
        f"{doubtful:.0%} of the observations lie between two symbols, "
        "so the learned symbols may be wrong, and the machine with them."
    )
