"""From a policy's traces to what its memory keeps apart, and what it loses by the rest."""

import statistics
from itertools import starmap

import numpy as np

from unifilar._core import (
    Artifact,
    Events,
    Finished,
    InputError,
    Ints,
    Progress,
    file_names,
    generator,
    tidy,
)
from unifilar._data import Episodes, symbolise
from unifilar._inspection import Scenery, episode_files, example_files
from unifilar._learning import LearningSettings, fit_machine
from unifilar._probing.confusions import Mistakes
from unifilar._probing.controller import extracted
from unifilar._probing.result import Discernment, LookalikePair, ProbeResult, summary_of
from unifilar._probing.separation import Spacing, lookalikes, observations, sampled, untrained
from unifilar._probing.spec import ProbeSettings
from unifilar._probing.traces import OWN, RANDOM, Traces

_LISTED_PAIRS, _MEASURED_PAIRS = 200, 2_000


def probe_traces(
    traces: Traces, settings: ProbeSettings, discount: float, doubts: list[str]
) -> Events:
    seed, ways = settings.seed, traces.ways
    symbolised = symbolise(traces.recorded, generator(seed, "symbols"))
    learning = LearningSettings(learner="search", seed=seed)
    fit = yield from fit_machine(symbolised, learning, discount, "cpu")
    episodes, scenery = symbolised.episodes, Scenery(episodes=traces.recorded.episodes)
    files = example_files(episodes, fit.states, len(fit.machine.states), scenery)
    files |= episode_files(fit.machine, episodes, fit.states, scenery)
    yield from starmap(Artifact, files.items())

    yield Progress("Reading the memory")
    rng = generator(seed, "probe")
    if not (samples := sampled(fit.states, episodes, ways, rng)):
        raise InputError("no causal state was met often enough; give it more episodes")
    memory, chance, seen = (
        Spacing(vectors, samples, episodes)
        for vectors in (
            traces.hidden,
            untrained(episodes, traces.hidden.shape[1], rng),
            observations(episodes, samples),
        )
    )
    pairs = _pairs(memory, chance, episodes, rng)
    mistakes = Mistakes(fit.machine, episodes, fit.states, ways, discount)
    confusions = mistakes.confusions(memory)

    controller = yield from extracted(episodes, ways == OWN, seed)
    if controller:
        yield Artifact(file_names.POLICY_MACHINE, controller[0].model_dump_json(indent=1).encode())
    apart = {
        "memory": (memory, [x.memory for x in pairs]),
        "untrained": (chance, [x.untrained for x in pairs]),
        "observation": (seen, [0.0] * len(pairs)),
    }
    own, at_random = (_returns(traces, episodes, way) for way in (OWN, RANDOM))
    yield Finished(
        ProbeResult(
            summary=summary_of(confusions, mistakes.lost, errs=mistakes.lost > mistakes.slight),
            states=len(fit.machine.states),
            episodes=len(own),
            mean_return=tidy(statistics.fmean(own)),
            random_return=tidy(statistics.fmean(at_random)) if at_random else None,
            discount=discount,
            lost=tidy(mistakes.lost),
            confusions=confusions,
            pairs=pairs[:_LISTED_PAIRS],
            discernment=[
                Discernment.model_validate(
                    {
                        "source": source,
                        "lookalikes_apart": statistics.fmean(shares) if shares else None,
                        "linear_probe": separation.linear_probe(),
                    }
                )
                for source, (separation, shares) in apart.items()
            ],
            policy_machine=controller[1] if controller else None,
            warnings=[
                *doubts,
                *traces.recorded.remarks.warnings,
                *(f"Of the environment's machine: {x.message}" for x in fit.verdict.warnings),
            ],
        )
    )


def _pairs(
    memory: Spacing, chance: Spacing, episodes: Episodes, rng: np.random.Generator
) -> list[LookalikePair]:
    every = list(lookalikes(memory.samples))
    pairs = [
        LookalikePair(
            states=[first.state, second.state],
            observation=episodes.alphabet[episodes.letters[memory.samples[first][0]]].observation,
            memory=memory.apart(first, second),
            untrained=chance.apart(first, second),
        )
        for first, second in (every[x] for x in rng.permutation(len(every))[:_MEASURED_PAIRS])
    ]
    return sorted(pairs, key=lambda pair: (pair.memory, pair.states))


def _returns(traces: Traces, episodes: Episodes, way: int) -> list[float]:
    """Of the rewards as they were paid, before any rounding."""
    starts: Ints = episodes.bounds[:-1]
    totals = np.add.reduceat([letter.reward for letter in traces.recorded.letters], starts)
    returns: list[float] = totals[np.logical_or.reduceat(traces.ways == way, starts)].tolist()
    return returns
