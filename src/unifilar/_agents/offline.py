"""The offline order: learning an agent's states from random play, before it acts."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np

from unifilar._agents.algorithms.drqn import CausalDqn
from unifilar._agents.common.algorithm import Learner
from unifilar._agents.common.collector import Episode
from unifilar._agents.common.loop import pace_at
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.common.wrappers import MachineView
from unifilar._agents.spec import AgentSettings
from unifilar._core import Artifact, Point, Progress, Stage, generator
from unifilar._data import RawEpisodes, symbolise
from unifilar._envs import Environment
from unifilar._inspection import Scenery, example_files
from unifilar._learning import EncoderSettings, LearningSettings, fit_machine
from unifilar._machines import Machine

_POINTS = 20


def machine_of_play(
    played: Sequence[Episode],
    environment: Environment,
    settings: AgentSettings,
    discount: float,
    device: str,
) -> Stage[tuple[Machine, list[str]]]:
    """As the main job does. Returns the verdict's warnings too."""
    moments = [moment for episode in played for moment in episode.moments or ()]
    vectors = None if moments[0].vector is None else np.array([x.vector for x in moments])
    recorded = RawEpisodes([moment.raw for moment in moments], vectors, recording=False)
    learning = LearningSettings(
        seed=settings.seed,
        discretiser=settings.discretiser,
        encoder=EncoderSettings(hidden=settings.encoder.hidden, updates=settings.encoder.updates),
    )
    symbolised = symbolise(recorded, generator(settings.seed, "symbols"))
    fit = yield from fit_machine(symbolised, learning, discount, device)
    cells = [moment.cell for moment in moments]
    scenery = Scenery(maze=environment.maze, cells=cells)
    files = example_files(symbolised.episodes, fit.states, len(fit.machine.states), scenery)
    yield from starmap(Artifact, files.items())
    return fit.machine, [warning.message for warning in fit.verdict.warnings]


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
