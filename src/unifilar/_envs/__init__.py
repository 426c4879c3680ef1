"""Environments, and the loops that step them.

- ``base``, ``pixel_env`` and ``model_env`` hold the base classes and the simulator of a POMDP.
- ``stepping`` runs environments, singly or as vector environments.
- ``adapters`` wraps a user's Gymnasium environment, and ``factories`` opens one.
- ``discrete``, ``pixels`` and ``families`` are built in, and ``catalogue`` lists their specs.
"""

from unifilar._envs.adapters.gym_env import (
    DEFAULT_GYM_MAX_STEPS,
    ControlGymEnv,
    GymEnv,
    validate_reward,
)
from unifilar._envs.adapters.gym_pixel_env import GymPixelEnv, ImageFormat
from unifilar._envs.adapters.normalisers import with_fixed_statistics
from unifilar._envs.adapters.provenance import (
    EnvironmentRecord,
    check_reproducibility,
    describe_environment,
)
from unifilar._envs.adapters.registry import (
    GymAllowlist,
    GymSpec,
    check_enabled,
    enabled_ids,
    make_task,
)
from unifilar._envs.adapters.space_records import EnvironmentSpaces, SpaceLayout
from unifilar._envs.adapters.spaces import discrete_ranges, is_symbolic, leaf_spaces
from unifilar._envs.adapters.variables import (
    DEFAULT_ROWS,
    SelectFeatures,
    collect_random_transitions,
)
from unifilar._envs.adapters.wrappers import (
    copy_env,
    freeze_statistics,
    get_statistics,
    load_statistics,
    share_statistics,
)
from unifilar._envs.base import Environment
from unifilar._envs.batch_factory import BatchFactory
from unifilar._envs.catalogue import (
    DEFAULT_CLUSTERS,
    EnvironmentSpec,
    FamilySpec,
    PixelEnvSpec,
    PixelRun,
    UploadedDataset,
    build_builtin_environment,
)
from unifilar._envs.discrete.key_door import KeyDoor
from unifilar._envs.discrete.maze import Cell
from unifilar._envs.discrete.processes import Even, GoldenMean, Lag, RandomRandomXor
from unifilar._envs.discrete.random_machine import RandomMachine
from unifilar._envs.discrete.t_maze import TMaze
from unifilar._envs.discrete.tiger import Tiger
from unifilar._envs.discrete.timed_t_maze import TimedTMaze
from unifilar._envs.factories import (
    GYM_PREFIX,
    EnvFactory,
    is_environment,
    open_env_factory,
    open_environment,
)
from unifilar._envs.families.block_mdp import (
    DEFAULT_IMAGE_SIDE,
    VECTOR_VARIATIONS,
    BlockMDP,
    Variation,
    is_image_space,
    underlying_observation,
)
from unifilar._envs.families.distractors import DistractedFamily, DistractedKeyDoor
from unifilar._envs.families.linear_systems import RandomLinear, ThreeVariables
from unifilar._envs.families.tasks import CartPole, Chase, chase_expert
from unifilar._envs.model_env import ModelEnv
from unifilar._envs.pixel_env import PixelEnv, compute_downsampling_weights
from unifilar._envs.pixels.atari import AtariGame, FlickeringAtari
from unifilar._envs.pixels.curtain import Curtain
from unifilar._envs.pixels.doom import DoomTMaze
from unifilar._envs.pixels.minatar import FlickeringMinAtar
from unifilar._envs.stepping.batched_env import (
    Actions,
    BatchedEnv,
    Budget,
    EnvBatch,
    RawStep,
    StepBatch,
)
from unifilar._envs.stepping.belief_policies import StatePolicy, check_actions, play_policy
from unifilar._envs.stepping.episodes import TRUNCATE, Episode, TimeStep, play_episode
from unifilar._envs.stepping.rollouts import RandomPolicy, RolloutCollector, Rollouts, TokenPolicy
