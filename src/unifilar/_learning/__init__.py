"""From episodes to a machine and its verdict."""

from unifilar._learning.exploration import Explorer, RepeatedActions, sketch
from unifilar._learning.figures import stated, summarise_machine
from unifilar._learning.fitting import Fit, check_enough, fit_machine
from unifilar._learning.hidden.finishing import BeliefMap
from unifilar._learning.policies import with_policy
from unifilar._learning.presets import MACHINE_PRESETS
from unifilar._learning.registry import LEARNERS, OWN_PREFIX, RNN_FILTER, MachineLearner
from unifilar._learning.report import report, summary_html
from unifilar._learning.result import RecommendedPolicy, Result, Returns
from unifilar._learning.run import Learnt, learn_machine
from unifilar._learning.spec import (
    Collection,
    DiscretiserName,
    EncoderSettings,
    LearnerName,
    LearningSettings,
    RunSpec,
)

__all__ = [
    "LEARNERS",
    "MACHINE_PRESETS",
    "OWN_PREFIX",
    "RNN_FILTER",
    "BeliefMap",
    "Collection",
    "DiscretiserName",
    "EncoderSettings",
    "Explorer",
    "Fit",
    "LearnerName",
    "LearningSettings",
    "Learnt",
    "MachineLearner",
    "RecommendedPolicy",
    "RepeatedActions",
    "Result",
    "Returns",
    "RunSpec",
    "check_enough",
    "fit_machine",
    "learn_machine",
    "report",
    "sketch",
    "stated",
    "summarise_machine",
    "summary_html",
    "with_policy",
]
