"""Stage 6 of learning: refit the chosen models to all the data, calibrate them, and save them."""

import time
from typing import Any, NamedTuple

import numpy as np

from unifilar._core import Artifact, Bools, Ints, Stage, file_names, make_rng
from unifilar._data import Calibration, Perception, RawEpisodes, build_saved_reading
from unifilar._learning.budget import TimeBudget
from unifilar._learning.contexts.export import context_model_to_generator
from unifilar._learning.contexts.model import ContextModel
from unifilar._learning.diagnostics import calibration
from unifilar._learning.diagnostics.bootstrap import Relearner
from unifilar._learning.diagnostics.bounds import Bounds, estimate_bounds
from unifilar._learning.diagnostics.verdict import Verdict
from unifilar._learning.diagnostics.warnings import build_verdict
from unifilar._learning.hmm.export import build_belief_map
from unifilar._learning.input_data import InputData
from unifilar._learning.learners.common import LearnedMachine
from unifilar._learning.measured_data import MeasurementData
from unifilar._learning.measurements.filtering import machine_predicts_rewards_better
from unifilar._learning.measurements.fitting import build_generator, convert_to_generator
from unifilar._learning.measurements.selection import DensitySelection
from unifilar._learning.model_selection import ModelSelection
from unifilar._learning.pomdp.growth import ScoredPomdp
from unifilar._learning.scores import CandidateScores, ScoredGenerator
from unifilar._learning.split import DataSplit
from unifilar._learning.waits import add_waits
from unifilar._machines import Generator, Machine, calibrate_series, find_planning_obstacle

# A larger machine that is not recommended is not worth its costlier analyses. The second limit
# applies if the generator has more beliefs than any machine could list.
_MAX_ANALYSED_STATES, _MAX_ANALYSED_STATES_IF_OUTGROWN = 300, 100
# The held-out end of a recording is filtered from this many steps before it.
_CONTEXT_STEPS = 2_000


class FitResult(NamedTuple):
    """The final models, and the verdict on them.

    Attributes:
        machine: The machine that was fitted to all of the data.
        generator: The generator, if it is recommended over the machine.
        states_before_minimising: The size of the learner's first, unmerged machine.
        test_steps: A mask of the held-out steps, with shape (time,).
        state_sequence: The machine's state after each token, with shape (time,).
        verdict: The warnings and the held-out losses.
        bounds: The estimated value bounds, if there are rewards.
        relearner: Learns the machine again on resampled data, if the learner supports that.
        budget: The run's time budget.
        is_superseded: Whether the machine is both large and not recommended.
        measurements: The observations as numbers, if they were given a model of their own.
        plans_on_machine: Whether, on a log, the machine clearly predicts the rewards better.
    """

    machine: Machine
    generator: Generator | None
    states_before_minimising: int
    test_steps: Bools
    state_sequence: Ints
    verdict: Verdict
    bounds: Bounds | None
    relearner: Relearner | None
    budget: TimeBudget
    is_superseded: bool
    measurements: MeasurementData | None = None
    plans_on_machine: bool = False

    @property
    def model(self) -> Machine | Generator:
        """The recommended model."""
        return self.generator or self.machine


def finalise_models(
    data: InputData,
    split: DataSplit,
    scores: CandidateScores,
    selection: ModelSelection,
    seed: int,
    densities: DensitySelection | None = None,
) -> Stage[FitResult]:
    """Save the machine, and the generator if it is recommended, and give the verdict on them."""
    learned, log = scores.learned, data.source if isinstance(data.source, RawEpisodes) else None
    episodes, test_steps = split.episodes, split.test_steps
    best_generator, recommendation, held_out = selection
    recommendation = (densities and densities.recommendation) or recommendation
    # A saved model records how its data was read, so that it can read a new log in the same way.
    options = {} if log is None else log.remarks.resolved_options
    metadata = {
        "discount": data.discount,
        "perception": data.symbolised.perception,
        "complete_episodes": options.get("ends") == "complete",
        "reading": None if log is None else build_saved_reading(log),
    }
    uses_generator = recommendation.use == "generator"
    is_outgrown = isinstance(model := best_generator.model, ScoredPomdp) and model.outgrows_machines
    max_states = _MAX_ANALYSED_STATES_IF_OUTGROWN if is_outgrown else _MAX_ANALYSED_STATES
    is_superseded = uses_generator and len(learned.machine.states) > max_states
    alarms = _calibrate_machine(learned, split, seed, is_superseded=is_superseded)
    machine = learned.machine.model_copy(update=metadata | {"calibration": alarms})
    machine = add_waits(machine, log, episodes)
    yield Artifact(file_names.MACHINE, machine.model_dump_json(indent=1).encode())
    generator = None
    if densities and densities.recommendation:
        generator = yield from _save_density_generator(densities, split, metadata)
    elif uses_generator:
        generator = yield from _save_generator(best_generator, split, metadata, scores.states, log)
        recommendation = recommendation.model_copy(update={"hidden_states": len(generator.states)})
    ambiguity, states = data.symbolised.ambiguous_fraction, scores.training_machine_states
    verdict = build_verdict(machine, held_out, learned.checks, episodes, ambiguity, recommendation)
    verdict = densities.amend(verdict) if densities else verdict
    bounds = estimate_bounds(learned.training_machine, episodes, states, test_steps, data.discount)
    return FitResult(
        machine=machine,
        generator=generator,
        states_before_minimising=learned.states_before_minimising,
        test_steps=test_steps,
        state_sequence=scores.states,
        verdict=verdict,
        bounds=bounds,
        relearner=learned.relearner,
        budget=split.budget,
        is_superseded=is_superseded,
        measurements=split.measurements,
        plans_on_machine=log is not None and _prefers_machine_policy(generator, split, states),
    )


def _prefers_machine_policy(generator: Generator | None, split: DataSplit, states: Ints) -> bool:
    """Return whether a generator of measurements misses something that the rewards depend on."""
    if not (generator and generator.emissions and split.measurements):
        return False
    return not find_planning_obstacle(generator) and machine_predicts_rewards_better(
        generator, split.measurements, states, split.held_out
    )


def _calibrate_machine(
    learned: LearnedMachine, split: DataSplit, seed: int, *, is_superseded: bool
) -> Calibration | None:
    """Calibrate the machine's alarms, by cross-validation if that is possible and worthwhile."""
    if not split.holds_out_episodes:
        return None
    machine, episodes, has_time = learned.machine, split.episodes, time.monotonic() < split.deadline
    if learned.relearner and has_time and not is_superseded:
        rng = make_rng(seed, "folds")
        return calibration.calibrate_cross_validated(machine, episodes, learned.relearner, rng)
    held_out, quick = episodes.select(split.held_out), is_superseded and not has_time
    return calibration.calibrate_held_out(learned.training_machine, machine, held_out, quick=quick)


def _save_density_generator(
    densities: DensitySelection, split: DataSplit, metadata: dict[str, Any]
) -> Stage[Generator]:
    """Refit the generator of measurements to all the data, calibrate it, and save it."""
    assert split.measurements is not None
    generator = build_generator(densities.candidates, split.measurements, split.final_deadline)
    # It reads the measurements themselves, so it keeps only the perception's reward levels.
    levels = metadata["perception"].reward_levels if metadata["perception"] else ()
    perception = Perception(reward_levels=levels) if levels else None
    metadata = metadata | {"perception": perception}
    unbiased = convert_to_generator(densities.candidates.model, split.measurements)
    alarms = _calibrate_density_generator(unbiased.model_copy(update=metadata), generator, split)
    generator = generator.model_copy(update=metadata | {"calibration": alarms})
    yield Artifact(file_names.GENERATOR, generator.model_dump_json(indent=1).encode())
    return generator


def _calibrate_density_generator(
    unbiased: Generator, final: Generator, split: DataSplit
) -> Calibration:
    """Calibrate the alarms of `final`, with its version that saw only the training steps."""
    assert split.measurements is not None
    assert unbiased.emissions is not None
    assert final.emissions is not None
    # The rate of outliers sets the scale of extreme scores, which must be that of the final model.
    emissions = unbiased.emissions.model_copy(update={"outliers": final.emissions.outliers})
    unbiased, mask = unbiased.model_copy(update={"emissions": emissions}), split.held_out
    if not split.holds_out_episodes:
        counts, ahead = np.cumsum(mask), np.arange(len(mask)) + _CONTEXT_STEPS
        mask = mask | (counts.take(ahead, mode="clip") > counts)
    observations, _ = split.measurements.select(mask)
    return calibrate_series(
        unbiased, observations, split.held_out[mask], split.episodes.starts_midway
    )


def _save_generator(
    candidate: ScoredGenerator,
    split: DataSplit,
    metadata: dict[str, Any],
    machine_states: Ints,
    log: RawEpisodes | None,
) -> Stage[Generator]:
    """Refit a generator to all the data, calibrate it on its out-of-sample losses, and save it."""
    episodes, model, alarms = split.episodes, candidate.model, None
    in_sample, out_of_sample = np.full((2, len(episodes)), np.nan)
    if isinstance(model, ContextModel):
        everything = np.ones(len(episodes), bool)
        fit = model.fit(everything)
        generator = context_model_to_generator(fit, everything, model.max_transitions)
        in_sample[~episodes.is_start] = fit.compute_losses(everything)
    else:
        hmm = model.refit(episodes)
        generator = hmm.to_generator(episodes)
        in_sample[~episodes.is_start] = hmm.compute_losses(episodes)[~episodes.is_start]
        belief_map = build_belief_map(hmm.iterate_beliefs, episodes, machine_states)
        yield Artifact(file_names.BELIEFS, belief_map.model_dump_json().encode())
    if split.holds_out_episodes:
        positions, is_step = np.flatnonzero(~split.held_out), ~split.training.is_start
        validated = np.concatenate([positions[fold & is_step] for fold in split.folds])
        out_of_sample[validated] = model.validation_losses
        out_of_sample[split.test_steps] = candidate.losses
        alarms = calibration.calibrate_from_losses(episodes, out_of_sample, in_sample)
    generator = generator.model_copy(update=metadata | {"calibration": alarms})
    generator = add_waits(generator, log, episodes)
    yield Artifact(file_names.GENERATOR, generator.model_dump_json(indent=1).encode())
    return generator
