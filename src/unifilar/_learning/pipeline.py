"""The learning pipeline: read, split, fit, score, choose, finalise and analyse.

Each stage is one function in its own module. It is called once, and passes plain data to the next.
A stage that takes a while is a generator, which yields progress and files as events of the run.
"""

from unifilar._core import Stage
from unifilar._data import RawEpisodes, SymbolisedEpisodes
from unifilar._envs import Environment
from unifilar._learning.analysis import LearningOutput, analyse_model
from unifilar._learning.budget import TimeBudget
from unifilar._learning.candidates import fit_candidates
from unifilar._learning.final_models import FitResult, finalise_models
from unifilar._learning.input_data import InputData, read_data
from unifilar._learning.measurements.selection import select_density_model
from unifilar._learning.model_selection import prefer_hidden_states, select_model
from unifilar._learning.registry import MachineLearner
from unifilar._learning.scores import score_candidates
from unifilar._learning.spec import LearningSettings
from unifilar._learning.split import split_data
from unifilar._machines import Generator, Machine


def learn_machine(
    source: RawEpisodes | Environment,
    settings: LearningSettings,
    device: str,
    saved_encoder: bytes | None = None,
    custom_learner: MachineLearner | None = None,
) -> Stage[LearningOutput]:
    """Learn a machine from a log or an environment, recommend a model, and analyse it.

    Args:
        source: A log that has been read, or an environment to collect episodes from.
        settings: The settings of the run.
        device: The torch device, for a learner that uses one.
        saved_encoder: An encoder that was trained on the same data, to use without training.
        custom_learner: A caller's own learner, which replaces the one that the settings name.
    """
    data = yield from read_data(source, settings)
    split = split_data(data, settings.seed, settings.states)
    candidates = yield from fit_candidates(split, settings, device, saved_encoder, custom_learner)
    scores = yield from score_candidates(data, split, candidates)
    selection = select_model(split, scores, settings.states)
    densities = yield from select_density_model(split, scores, selection, settings)
    fit = yield from finalise_models(data, split, scores, selection, settings.seed, densities)
    hide_rewards = settings.analysis.hide_rewards
    return (yield from analyse_model(data, fit, device, settings.seed, hide_rewards))


def fit_belief_model(
    log: RawEpisodes, settings: LearningSettings
) -> Stage[tuple[Machine | Generator, list[str]]]:
    """Learn the model whose beliefs best describe a log, and return it with its warnings."""
    data = yield from read_data(log, settings)
    split = split_data(data, settings.seed, settings.states)
    candidates = yield from fit_candidates(split, settings, "cpu")
    scores = yield from score_candidates(data, split, candidates)
    selection = select_model(split, scores)
    if split.measurements is None:
        selection = prefer_hidden_states(scores, selection, split.episodes, settings.seed)
    densities = yield from select_density_model(split, scores, selection, settings)
    fit = yield from finalise_models(data, split, scores, selection, settings.seed, densities)
    # The warnings about the machine's graph do not concern a generator of symbols.
    warnings = fit.verdict.warnings if fit.generator is None or fit.generator.emissions else []
    return fit.model, [warning.message for warning in warnings]


def fit_machine(
    symbolised: SymbolisedEpisodes, settings: LearningSettings, discount: float, device: str
) -> Stage[FitResult]:
    """Run the stages between reading and analysis, for an agent or a probe that has its data."""
    data = InputData(symbolised, discount, TimeBudget.start(settings.seconds))
    split = split_data(data, settings.seed)
    candidates = yield from fit_candidates(split, settings, device)
    scores = yield from score_candidates(data, split, candidates)
    selection = select_model(split, scores)
    return (yield from finalise_models(data, split, scores, selection, settings.seed))


def fit_log(log: RawEpisodes, settings: LearningSettings) -> Stage[tuple[InputData, FitResult]]:
    """Fit the models that a run would learn from a log, without analysing them."""
    data = yield from read_data(log, settings)
    split = split_data(data, settings.seed, settings.states)
    candidates = yield from fit_candidates(split, settings, "cpu")
    scores = yield from score_candidates(data, split, candidates)
    selection = select_model(split, scores, settings.states)
    densities = yield from select_density_model(split, scores, selection, settings)
    fit = yield from finalise_models(data, split, scores, selection, settings.seed, densities)
    return data, fit
