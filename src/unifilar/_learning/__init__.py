"""Learning causal-state models from episodes. ``pipeline.py`` shows the whole path."""

from unifilar._learning.analysis import LearningOutput, attach_policy
from unifilar._learning.controllers import (
    ControllerView,
    ReducedPolicy,
    build_run_controller,
    read_policy,
    reduce_run_policy,
)
from unifilar._learning.exploration import (
    CountBasedExplorer,
    RepeatedActionPolicy,
    fit_draft_machine,
)
from unifilar._learning.figures import describe_machine_result, summarise_machine
from unifilar._learning.final_models import FitResult
from unifilar._learning.hmm.export import BeliefMap
from unifilar._learning.log_policies import attach_offline_policy, evaluate_user_policy
from unifilar._learning.offline.result import PolicyEvaluationResult
from unifilar._learning.pipeline import fit_belief_model, fit_machine, learn_machine
from unifilar._learning.presets import MACHINE_PRESETS
from unifilar._learning.registry import (
    CUSTOM_LEARNER_PREFIX,
    LEARNED_ENCODER,
    LEARNERS,
    RNN_FILTER,
    MachineLearner,
)
from unifilar._learning.report import render_report, render_summary_html
from unifilar._learning.result import RecommendedPolicy, Result, Returns
from unifilar._learning.spec import (
    CollectionSettings,
    DiscretiserName,
    EncoderSettings,
    LearnerName,
    LearningSettings,
    RunSpec,
)
from unifilar._learning.split import check_min_steps
