"""``unifilar.train``."""

import warnings
from typing import Any

from unifilar._agents.agent import Agent
from unifilar._agents.spec import AgentSettings
from unifilar._api.learned import ShowProgress, files_of
from unifilar._api.learning import check_device
from unifilar._core import file_names
from unifilar._core.errors import validated
from unifilar._envs.copies import Maker, copies_of
from unifilar._runs.progress import progress_bar


def train(source: Any, *, device: str = "auto", **settings: Any) -> Agent:
    """Train an agent; by default, a DQN on continuous causal states for 1,000 episodes.

    ``source`` is a Gymnasium environment, a function that makes one, ``"gym:ID"``, a ``Machine``
    or the path of a model. Other keywords are the fields of an agent's spec, such as
    ``method="drqn"``, ``steps=300_000`` or ``encoder={"order": "offline"}``.

    Raises ``InputError`` for bad input. Doubts about a learned machine are issued as warnings.
    """
    check_device(device)
    training = validated(AgentSettings, settings)
    with copies_of(source) as make, progress_bar() as show:
        agent = Agent(train_in(make, training, device, show)[file_names.AGENT])
    for message in agent.result["warnings"]:
        warnings.warn(message, stacklevel=2)
    return agent


def train_in(
    make: Maker, settings: AgentSettings, device: str, show: ShowProgress
) -> dict[str, bytes]:
    """The run's files, by name."""
    from unifilar._agents.run import run

    return files_of(run(make, settings, device), settings, show)
