"""What a probe found."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from unifilar._core import FigureRow, Record, StatedResult, counted, with_error
from unifilar._machines import History

_LISTED, _SHOWN_STEPS = 5, 12
_SOURCES = {
    "memory": "The policy's memory",
    "untrained": "An untrained GRU",
    "observation": "The observation alone",
}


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


def state_probe(result: ProbeResult) -> StatedResult:
    return StatedResult.of(
        result.summary, {"summary": _returns(result), "measures": _discernment(result)}
    )


def _returns(result: ProbeResult) -> Iterator[FigureRow]:
    mean, chance = result.mean_return, result.random_return
    yield "Mean return", mean, with_error(mean), f"over {counted(result.episodes, 'episode')}"
    if chance is not None:
        yield "Random play", chance, with_error(chance), "in the same environment"
    behind = f"behind the machine's best policy, at γ = {result.discount:g}"
    yield "Lost", result.lost, with_error(result.lost, digits=3), behind
    yield "Causal states", result.states, f"{result.states:,}", "learned from the episodes"


def _discernment(result: ProbeResult) -> Iterator[FigureRow]:
    settings = (
        "Lookalikes are causal states that show the same observation. They are apart where their "
        "vectors differ by a tenth of the spread of all. A linear probe also reads traces that are "
        "too faint to act on."
    )
    for one in result.discernment:
        shares = {"lookalikes apart": one.lookalikes_apart, "linear probe": one.linear_probe}
        for name, share in shares.items():
            text = "none" if share is None else f"{share:.0%}"
            yield f"{_SOURCES[one.source]}, {name}", share, text, settings


def summarise_probe(result: ProbeResult) -> Iterator[str]:
    at_random = result.random_return
    chance = "" if at_random is None else f"; random play {with_error(at_random)}"
    yield f"Mean return: {with_error(result.mean_return)}{chance}"
    yield f"Causal states: {result.states}"
    texts = (text for _, _, text, _ in _discernment(result))
    for one in result.discernment:
        yield f"  {one.source}: lookalikes apart {next(texts)}, linear probe {next(texts)}"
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
