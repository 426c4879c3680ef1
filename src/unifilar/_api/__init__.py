"""The public functions, and the classes of their results."""

from unifilar._agents import Agent
from unifilar._api.comparison import LogComparison, compare
from unifilar._api.features import CausalFeatures, invariance
from unifilar._api.learned import Learned
from unifilar._api.learning import learn
from unifilar._api.policy_evaluation import PolicyEvaluation, evaluate_policy
from unifilar._api.probing import Probe, probe
from unifilar._api.representation import misa
from unifilar._api.runs import Run, run
from unifilar._api.states import distinguishing_experiment, state_histories
from unifilar._api.training import train
from unifilar._api.wrappers import CausalStates
from unifilar._causal import Representation
from unifilar._envs import BlockMDP
from unifilar._machines import Generator, Machine, bisimulation_distances
