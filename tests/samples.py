"""Machines, logs and runs for tests."""

import csv
import io
import warnings

import numpy as np

import unifilar
from unifilar import Machine
from unifilar._agents.common.collector import Collector
from unifilar._agents.common.loop import Trainer
from unifilar._agents.inputs import first_wrapper
from unifilar._core import file_names
from unifilar._core.events import Artifact, Finished
from unifilar._data.episodes import Episodes, Letter, opening
from unifilar._data.raw import RawEpisodes
from unifilar._data.symboliser import Symboliser
from unifilar._envs.rollouts import Player, RandomPolicy, Rollouts
from unifilar._learning.spec import LearningSettings
from unifilar._runs.execution import execute
from unifilar._runs.folders import files_of
from unifilar._runs.kind import Resources


def machine_of(*transitions, start=0):
    """From (source, action, observation, reward, target, probability)."""
    fields = ("source", "action", "observation", "reward", "target", "probability")
    count = 1 + max(state for t in transitions for state in (t[0], t[4] or 0))
    return Machine(
        states=[{"id": state} for state in range(count)],
        start=[{"observation": None, "state": start, "probability": 1}],
        transitions=[dict(zip(fields, t, strict=True)) for t in transitions],
    )


def random_machine(seed, states, actions, successors, ending=0.0):
    rng = np.random.default_rng(seed)
    return machine_of(
        *(
            (s, f"a{a}", str(o), rng.random(), None if rng.random() < ending else int(target), p)
            for s in range(states)
            for a in range(actions)
            for o, (p, target) in enumerate(
                zip(
                    rng.dirichlet(np.ones(successors)),
                    rng.integers(states, size=successors),
                    strict=True,
                )
            )
        )
    )


def truth_of(spec, seed=0):
    return spec.build(seed).true_machine()


def played(spec, episodes, max_steps, seed=0):
    environment = spec.build(seed)
    player, rollouts = Player(environment, Symboliser(), seed), Rollouts()
    policy = RandomPolicy(len(environment.action_names), np.random.default_rng(seed))
    for _ in range(episodes):
        player.play(policy, max_steps, rollouts)
    return rollouts


def log_of(spec, episodes, max_steps, seed=0):
    return Episodes.of(played(spec, episodes, max_steps, seed).letters)


def table_of(spec, episodes, max_steps):
    """As the text of a CSV file."""
    text, episode = io.StringIO(), 0
    writer = csv.writer(text)
    writer.writerow(["episode", "action", "observation", "reward", "terminated"])
    for letter in played(spec, episodes, max_steps).letters:
        episode += letter.opens
        writer.writerow([episode, *letter[:4]])
    return text.getvalue()


def searched(episodes, **options):
    """The learner search, on episodes."""
    raw = RawEpisodes(list(episodes), recording=episodes.recording)
    with warnings.catch_warnings(action="ignore"):
        return unifilar.learn(raw, learner="search", **options)


def codes_of(learned):
    return {warning["code"] for warning in learned.result["verdict"]["warnings"]}


def recording_of(symbols):
    return Episodes.of([opening(None), *(Letter(None, str(symbol)) for symbol in symbols)])


class Outcome:
    """All that a pipeline reported."""

    def __init__(self, events):
        self.events = list(events)
        self.files = {e.name: e.content for e in self.events if isinstance(e, Artifact)}
        (self.result,) = (e.result for e in self.events if isinstance(e, Finished))
        self.machine = Machine.model_validate_json(self.files[file_names.MACHINE])
        self.warnings = {warning.code for warning in self.result.verdict.warnings}


def outcome_of(spec, saved_encoder=None):
    return Outcome(execute(spec, Resources("cpu", files={file_names.ENCODER: saved_encoder})))


def learn_from(source, updates=100, **collection):
    """With little training and no DQN, to be quick."""
    settings = LearningSettings(
        encoder={"updates": updates}, analysis={"dqn_steps": 0}, collection=collection
    )
    return Outcome(execute(settings, Resources("cpu", source)))


def files_from(spec, source=None, checkpoints=None, show=lambda *_: None):
    return files_of(execute(spec, Resources("cpu", source, checkpoints=checkpoints)), spec, show)


def pixel_trainer(spec, copies, threads=None):
    """As a run builds it, for looking inside."""
    wrapper = first_wrapper(spec, copies[0])
    algorithm = spec.algorithm.load()(wrapper.task(copies[0], spec.discount), spec, 0, "cpu")
    budget, length = spec.budget(0), copies[0].usual_length
    collector = Collector(
        copies,
        wrapper,
        algorithm.new_replay(),
        budget,
        max_steps=length,
        seed=0,
        learning=True,
        threads=threads,
    )
    return Trainer(algorithm, collector, algorithm.pacing(spec.steps))
