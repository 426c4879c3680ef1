"""What a log says about a policy, as it is stored and shown."""

from pydantic import Field

from unifilar._core import Record, format_to_precision

ASSUMPTION = "This assumes that whoever acted saw no more than the log holds."
CONFOUNDING_WARNING = (
    "Whoever acted seems to have seen more than the log holds: the actions are best explained as "
    "responses to the hidden state itself, and not to the logged history. The model may then take "
    "what an action reveals for what it causes, so no return is predicted, and even a copy of the "
    "logged behaviour may earn far less than the log. Add the missing observations to the log, or "
    "log some actions that are chosen at random."
)


class OfflineEvidence(Record):
    """The figures that go with a return that was predicted from a log."""

    log_return: float = Field(description="This is the mean return of the log's own episodes.")
    log_interval: list[float] | None = Field(description="This is its 95% interval.")
    episode_steps: float = Field(description="The returns are over episodes of this mean limit.")
    support: float = Field(description="The log supports this share of the policy's steps.")
    obstacle: str | None = Field(description="If there is no estimate, this says why.")
    confounded: bool = Field(description="Whoever acted seems to have seen more than the log.")
    assumption: str = Field(description="The estimate holds only under this assumption.")


class PolicyEvaluationResult(OfflineEvidence):
    """The return of a user's own policy, as predicted from a log."""

    summary: str = Field(description="This states the result in a few sentences.")
    estimate: float | None = Field(description="It is null if the log cannot support one.")
    interval: list[float] | None = Field(description="This is the 95% interval.")
    notes: list[str] = Field(description="These say how the log was read.")
    warnings: list[str]


def format_return(value: float, interval: list[float] | None) -> str:
    """Format a return with its 95% interval, to the precision that the interval allows."""
    if interval is None:
        return format_to_precision(value, 0, 2)
    mean, low, high = (
        format_to_precision(x, interval[1] - interval[0], 2) for x in (value, *interval)
    )
    return mean if low == high else f"{mean} (95% interval: {low} to {high})"


def describe_estimate(
    estimate: float | None, interval: list[float] | None, evidence: OfflineEvidence
) -> str:
    """Return sentences that set a policy's predicted return beside the log's own."""
    own = format_return(evidence.log_return, evidence.log_interval)
    logged = f"The log's own mean return is {own}."
    if estimate is None:
        return f"The log cannot support an estimate of the return. {evidence.obstacle} {logged}"
    return (
        f"The policy's predicted return is {format_return(estimate, interval)}. {logged} The log "
        f"supports {format_support(evidence.support)} of the policy's steps. {evidence.assumption}"
    )


def format_support(share: float) -> str:
    """Format a share as a percentage, rounded down so that only full support shows as 100%."""
    return f"{int(1_000 * share + 1e-6) / 10:g}%"
