"""``unifilar.train``."""

import warnings
from typing import Any

from unifilar._errors import validated
from unifilar._specs.agent import Training
from unifilar._specs.file_names import AGENT_FILE
from unifilar._usage.agent import Agent
from unifilar._usage.copies import Maker, copies_of
from unifilar._usage.learned import ShowProgress, files_of
from unifilar._usage.learning import check_device
from unifilar._usage.progress import progress_bar


def train(source: Any, *, device: str = "auto", **settings: Any) -> Agent:
    """Train an agent; by default, a DQN on continuous causal states for 1,000 episodes.

    ``source`` is a Gymnasium environment, a function that makes one, ``"gym:ID"``, a ``Machine``
    or the path of a model. Other keywords are the fields of an agent's spec, such as
    ``method="drqn"``, ``steps=300_000`` or ``encoder={"order": "offline"}``.

    Raises ``InputError`` for bad input. Doubts about a learned machine are issued as warnings.
    """
    check_device(device)
    training = validated(Training, settings)
    with copies_of(source) as make, progress_bar() as show:
        agent = Agent(train_in(make, training, device, show)[AGENT_FILE])
    for message in agent.result["warnings"]:
        warnings.warn(message, stacklevel=2)
    return agent


def train_in(make: Maker, settings: Training, device: str, show: ShowProgress) -> dict[str, bytes]:
    """The run's files, by name."""
    from unifilar._pipelines.agent_run import run

    return files_of(run(make, settings, device), settings, show)
