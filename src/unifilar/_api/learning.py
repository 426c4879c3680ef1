"""The function `learn`."""

from typing import Any

from unifilar._api.execution import require_source, run_and_warn
from unifilar._api.learned import Learned
from unifilar._core import validate_fields
from unifilar._learning import LearningSettings, MachineLearner
from unifilar._runs import Resources, RunRequest, custom_learner_name


def learn(
    source: Any,
    *,
    inputs: Any = None,
    name: str = "Untitled run",
    seed: int = 0,
    steps: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    states: int | None = None,
    discount: float | None = None,
    hide_rewards: bool = False,
    learner: str | MachineLearner = "rnn",
    discretiser: str = "evidence",
    device: str = "auto",
    seconds: float | None = None,
    **reading: Any,
) -> Learned:
    """Learn the causal states of a log, a model or an environment.

    The run fits an ε-machine and a generator, scores both on held-out steps, and recommends one.
    The verdict's warnings are also issued as Python warnings, and notes on how a log was read go to
    the logger "unifilar".

    Args:
        source: The data. A log is a path, a pandas or Polars data frame, a dict of arrays or a list
            of symbols. A model is a `Machine`, a `Generator`, or the path of one. An environment is
            a Gymnasium environment, a function that makes one, or `"gym:ID"`. The path of a pixel
            agent's `agent.safetensors` discretises that agent's state.
        inputs: The actions that go with a plain sequence of symbols.
        name: The name of the run, which appears in reports.
        seed: The seed of all randomness in the run.
        steps: The total number of steps to collect from a model or an environment.
        episodes: The number of episodes to collect with a random policy.
        max_steps: The number of steps after which a collected episode is truncated.
        states: The number of hidden states. If it is given, the recommended model is a hidden
            Markov model of exactly that size. By default, the data decides.
        discount: The discount factor for planning. Default: the model's own, or 0.99.
        hide_rewards: Whether the run's policies must act without seeing the rewards. The model is
            still learned with them.
        learner: "rnn"; "search", which trains no neural network; or an object whose method
            `learn(episodes, seed)` takes an episode table and returns a `Machine`.
        discretiser: The method that turns RNN states into discrete states: "evidence", "k-means",
            "ternary" or "vq-vae".
        device: The torch device: "auto", "cpu", "cuda" or "cuda:N".
        seconds: A time budget. If it runs out, the best model so far is returned with a warning.
        **reading: Options for reading a log, such as `observation=["x", "y"]` or `timing="before"`.

    Returns:
        The finished run, with its models and its verdict.

    Raises:
        InputError: If the source cannot be read, is ambiguous or exceeds a size limit, or if an
            option is invalid.

    Examples:
        >>> import unifilar
        >>> learned = unifilar.learn(list("aab" * 500), learner="search")
        >>> learned.outcome, len(learned.machine.states)
        ('reliable', 3)
    """
    custom_learner = None if isinstance(learner, str) else learner
    fields = {
        "name": name,
        "seed": seed,
        "discretiser": discretiser,
        "seconds": seconds,
        "states": states,
        "analysis": {"discount": discount, "hide_rewards": hide_rewards},
    }
    fields["collection"] = {"steps": steps, "episodes": episodes, "max_steps": max_steps}
    fields["learner"] = learner if custom_learner is None else custom_learner_name(custom_learner)
    resources = Resources(device, require_source(source), reading, inputs, learner=custom_learner)
    return Learned(run_and_warn(RunRequest(validate_fields(LearningSettings, fields), resources)))
