"""What a probe found."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from unifilar._core import Record, counted
from unifilar._machines import History

_LISTED, _SHOWN_STEPS = 5, 12


class Confusion(Record):
    """In ``state``, the memory was as in ``taken_for``, and the policy did what is best there."""

    state: int
    taken_for: int
    cost: float = Field(description="In discounted return, over a mean episode.")
    cost_error: float | None = Field(description="Over episodes. It leaves out the machine's own.")
    share_of_episodes: float
    action: str | None
    best_action: str | None
    history: History = Field(description="The shortest after which it went wrong so.")
    other_history: History = Field(description="One that leads to taken_for, with that memory.")


class LookalikePair(Record):
    """Two states that show the same observation, and the share of their steps that are apart."""

    states: list[int]
    observation: str | None
    memory: float
    untrained: float


class Discernment(Record):
    """How much one source of vectors tells of the causal state."""

    source: Literal["memory", "untrained", "observation"]
    lookalikes_apart: float | None = Field(description="The mean over those pairs, if any.")
    linear_probe: float = Field(description="Its accuracy on other episodes, each state alike.")


class PolicyMachine(Record):
    states: int
    agreement: float = Field(description="With the policy's actions, in episodes held out.")


class ProbeResult(Record):
    version: Literal[1] = 1
    kind: Literal["probe"] = "probe"
    summary: str
    states: int = Field(description="Of the environment's machine, which is learned.")
    episodes: int = Field(description="That the policy played as it liked.")
    mean_return: float
    random_return: float | None = Field(description="Null for a log.")
    discount: float
    lost: float = Field(description="Discounted return, behind the machine's optimal policy.")
    confusions: list[Confusion] = Field(description="Those that cost something, dearest first.")
    pairs: list[LookalikePair] = Field(description="Least apart first.")
    discernment: list[Discernment]
    policy_machine: PolicyMachine | None
    warnings: list[str]


def summary_of(confusions: list[Confusion], lost: float, *, errs: bool) -> str:
    if confusions:
        return (
            f"The memory has {counted(len(confusions), 'costly confusion')}, which explain"
            f"{'s' * (len(confusions) == 1)} {sum(x.cost for x in confusions):.3g} of the "
            f"{lost:.3g} that the policy loses in an episode."
        )
    if errs:
        return f"The policy loses {lost:.3g} in an episode, but no confusion was found behind that."
    return "No confusion costs anything: as far as the machine can tell, the policy is optimal."


def summarise_probe(result: ProbeResult) -> Iterator[str]:
    chance = "" if result.random_return is None else f"; random play {result.random_return:.4g}"
    yield f"Mean return: {result.mean_return:.4g}{chance}"
    yield f"Causal states: {result.states}"
    for one in result.discernment:
        apart = "none" if one.lookalikes_apart is None else f"{one.lookalikes_apart:.0%}"
        yield f"  {one.source}: lookalikes apart {apart}, linear probe {one.linear_probe:.0%}"
    yield result.summary
    for x in result.confusions[:_LISTED]:
        yield (
            f"  State {x.state} is taken for {x.taken_for}, at a cost of {x.cost:.3g}: {x.action} "
            f"in place of {x.best_action}, after {_spelled(x.history)}"
        )
    if own := result.policy_machine:
        yield f"The policy's own machine: {counted(own.states, 'state')}, {own.agreement:.1%} right"
    for warning in result.warnings:
        yield f"Warning: {warning}"


def _spelled(history: History) -> str:
    steps = [f"{x.action} / {x.observation}" for x in history.steps]
    if len(steps) > _SHOWN_STEPS:
        steps[_SHOWN_STEPS // 2 : -_SHOWN_STEPS // 2] = ["..."]
    return ", ".join([str(history.opening), *steps])
