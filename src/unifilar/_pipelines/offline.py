"""The offline order: learning an agent's states from random play, before it acts."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np
import torch

from unifilar._agents.arena import Episode
from unifilar._agents.base import Learner
from unifilar._agents.loop import pace_at
from unifilar._agents.recurrent import CausalDqn
from unifilar._agents.replay import NOWHERE, Replay
from unifilar._agents.views import MachineView
from unifilar._environments.base import Environment
from unifilar._episodes.recorded import Recorded
from unifilar._episodes.symbols import perceive
from unifilar._machines.machine import Machine
from unifilar._pipelines.events import Artifact, Point, Progress, Stage
from unifilar._pipelines.randomness import generator
from unifilar._specs.agent import Training
from unifilar._specs.run import EncoderSettings, Learning
from unifilar._verdict.verdict import judge

_POINTS = 20


def learn_machine(
    played: Sequence[Episode],
    environment: Environment,
    settings: Training,
    discount: float,
    device: str,
) -> Stage[tuple[Machine, list[str]]]:
    """As the main job does. Returns the verdict's warnings too."""
    # Imported here, as the other agents can save the seconds that it takes.
    from unifilar._inspection.examples import Scenery, example_files
    from unifilar._pipelines.learning import learn_perceived

    moments = [moment for episode in played for moment in episode.moments or ()]
    vectors = None if moments[0].vector is None else np.array([x.vector for x in moments])
    recorded = Recorded([moment.raw for moment in moments], vectors, recording=False)
    learning = Learning(
        seed=settings.seed,
        discretiser=settings.discretiser,
        encoder=EncoderSettings(hidden=settings.encoder.hidden, updates=settings.encoder.updates),
    )
    perceived = perceive(recorded, generator(settings.seed, "symbols"))
    fit = yield from learn_perceived(perceived, learning, discount, torch.device(device), None)
    cells = [moment.cell for moment in moments]
    scenery = Scenery(maze=environment.maze, cells=cells)
    files = example_files(perceived.log, fit.states, len(fit.machine.states), scenery)
    yield from starmap(Artifact, files.items())
    return fit.machine, [warning.message for warning in judge(fit.machine, fit.checks).warnings]


def seen_through(view: MachineView, played: Sequence[Episode], environment: Environment) -> Replay:
    """The same episodes, with the machine's states in place of the observations."""
    replay, actions = Replay(view.numbers), environment.action_names
    for episode in played:
        follow, position = view.follower(environment), NOWHERE
        for raw, vector, *_ in episode.moments or ():
            name, numbers = follow(raw, vector)
            shown = view.number(name, learning=False), numbers
            if raw.opens:
                position = replay.open(*shown)
            else:
                action = actions.index(raw.action)
                position = replay.add(position, action, *shown, raw.reward, raw.ends)
    return replay


def learn_encoder(learner: Learner, replay: Replay, usual_updates: int) -> Stage[None]:
    assert isinstance(learner, CausalDqn)
    updates = learner.settings.encoder.updates or usual_updates
    for update in range(updates):
        loss = learner.learn_to_predict(replay, pace_at(update / updates))
        if update % max(1, updates // _POINTS) == 0:
            yield Progress("Training the encoder", update / updates)
            yield Point("offline_prediction_loss", update, loss)
