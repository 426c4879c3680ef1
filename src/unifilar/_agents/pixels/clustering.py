"""From a pixel agent to a log that a machine can be learned from."""

import warnings
from collections.abc import Iterator
from itertools import islice

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from unifilar._agents.neural.pixel_base import PixelLearner, Thought
from unifilar._agents.pixels.playing import Glimpse, glimpses
from unifilar._agents.pixels.registry import restored
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._agents.saved import unpack
from unifilar._core import InputError, generator, subseed
from unifilar._data import MOST_THUMBNAILS, Letter, RawEpisodes, check_observed, thumbnail
from unifilar._envs import Screen
from unifilar._learning import LearningSettings
from unifilar._networks import computing_on

_USUAL_STEPS = 20_000
# So that the machine also knows what follows the actions that the agent avoids.
_EPSILON = 0.2


def clustered_play(agent: bytes, settings: LearningSettings, clusters: int) -> RawEpisodes:
    """Each observation is the cluster that the agent's state is in. Rewards are clipped."""
    about, weights = unpack(agent)
    if not isinstance(about.spec, PixelSpec):
        raise InputError("only an agent on pixels is discretised; learn from its environment")
    wanted = settings.collection
    if wanted.episodes is not None or wanted.exploration_steps is not None:
        raise InputError("for a pixel agent, give the collection's size in steps alone")
    steps = wanted.steps or _USUAL_STEPS
    check_observed(steps * about.spec.network.hidden)
    letters, states, pictures = list[Letter](), [], {}
    rng = generator(settings.seed, "pictures")
    with computing_on("cpu"), about.spec.environment.build(about.spec.seed) as screen:
        assert isinstance(screen, Screen)
        learner = restored(about.spec, screen, weights)
        for seen in _play(learner, screen, steps, wanted.max_steps or about.max_steps, settings):
            if rng.random() * steps < MOST_THUMBNAILS:
                pictures[len(letters)] = thumbnail(screen.picture())
            action = None if seen.action is None else screen.action_names[seen.action]
            reward = min(max(seen.reward, -1.0), 1.0)
            letters.append(Letter(action, "end", reward, seen.ends, opens=action is None))
            if not seen.ends:
                states.append(seen.thought.states[0].numpy())
        count = min(clusters, len(states))
        # Fewer different states than clusters is no fault.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = KMeans(count, n_init=3, random_state=subseed(settings.seed, "clusters"))
            found = iter(fitted.fit_predict(np.array(states)).tolist())
    # Numbered as they are first met, so that an episode reads in order.
    numbers: dict[int, int] = {}
    for time, letter in enumerate(letters):
        if not letter.ends:
            number = numbers.setdefault(next(found), len(numbers))
            letters[time] = letter._replace(observation=f"cluster {number}")
    caveat = (
        f"This machine is an approximation. Its observations are {len(numbers)} clusters of a "
        "pixel agent's continuous state, and its rewards are clipped to [-1, 1]. It describes that "
        f"agent's play, with {_EPSILON:.0%} random actions. The other checks judge it against the "
        "clusters, and cannot see what the agent or the clusters lost."
    )
    return RawEpisodes(letters, recording=False, caveat=caveat, pictures=pictures)


def _play(
    learner: PixelLearner, screen: Screen, steps: int, max_steps: int, settings: LearningSettings
) -> Iterator[Glimpse]:
    rng = generator(settings.seed, "actions")

    def choose(thought: Thought) -> int:
        return int(rng.integers(learner.actions) if rng.random() < _EPSILON else thought.actions[0])

    while steps:
        episode = glimpses(learner, screen, int(rng.integers(2**31)), choose)
        for glimpse in islice(episode, min(steps, max_steps) + 1):
            steps -= glimpse.action is not None
            yield glimpse
