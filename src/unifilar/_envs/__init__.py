"""Environments, built in or a user's own, and the one way to step them."""

from unifilar._envs.acting import BeliefPolicy, StatePolicy
from unifilar._envs.as_given import EnvironmentUsed, doubts_about, environment_used
from unifilar._envs.atari import FlickeringAtari, Game
from unifilar._envs.base import Environment
from unifilar._envs.batched import BatchedEnv, StepBatch
from unifilar._envs.batching import BatchMaker
from unifilar._envs.blocks import (
    OF_NUMBERS,
    USUAL_SIDE,
    BlockMDP,
    Variation,
    is_picture,
    underlying,
)
from unifilar._envs.catalogue import (
    USUAL_CLUSTERS,
    EnvironmentSpec,
    FamilySpec,
    PixelRun,
    ScreenSpec,
    Uploaded,
)
from unifilar._envs.copies import (
    GYM_PREFIX,
    Maker,
    copies_of,
    is_environment,
    one_environment,
)
from unifilar._envs.curtain import Curtain
from unifilar._envs.distracted import DistractedFamily, DistractedKeyDoor
from unifilar._envs.doom import DoomTMaze
from unifilar._envs.foreign import USUAL_FOREIGN_LENGTH, ForeignEnv, reward_of
from unifilar._envs.foreign_screen import ForeignScreen
from unifilar._envs.key_door import KeyDoor
from unifilar._envs.layers import (
    copy_of,
    freeze_statistics,
    load_statistics,
    share_statistics,
    statistics_of,
)
from unifilar._envs.linear_systems import RandomLinear, ThreeVariables
from unifilar._envs.maze import Cell
from unifilar._envs.minatar import FlickeringMinAtar
from unifilar._envs.normalisers import with_fixed_statistics
from unifilar._envs.processes import Even, GoldenMean, Lag, RandomRandomXor
from unifilar._envs.random_machine import RandomMachine
from unifilar._envs.registered import Enabled, Registered, check_enabled, enabled_ids, make_task
from unifilar._envs.rollouts import LetterPolicy, Player, RandomPolicy, Rollouts
from unifilar._envs.screen import Screen
from unifilar._envs.simulator import ModelEnv
from unifilar._envs.t_maze import TMaze
from unifilar._envs.tasks import CartPole, Chase, chase_expert
from unifilar._envs.tiger import Tiger
from unifilar._envs.timed_t_maze import TimedTMaze
from unifilar._envs.variables import USUAL_ROWS, OnlyFeatures, played_at_random
from unifilar._envs.vector import CUT_OFF, Budget, Episode, TimeStep, VectorEnv, play_episode

__all__ = [
    "CUT_OFF",
    "GYM_PREFIX",
    "OF_NUMBERS",
    "USUAL_CLUSTERS",
    "USUAL_FOREIGN_LENGTH",
    "USUAL_ROWS",
    "USUAL_SIDE",
    "BatchMaker",
    "BatchedEnv",
    "BeliefPolicy",
    "BlockMDP",
    "Budget",
    "CartPole",
    "Cell",
    "Chase",
    "Curtain",
    "DistractedFamily",
    "DistractedKeyDoor",
    "DoomTMaze",
    "Enabled",
    "Environment",
    "EnvironmentSpec",
    "EnvironmentUsed",
    "Episode",
    "Even",
    "FamilySpec",
    "FlickeringAtari",
    "FlickeringMinAtar",
    "ForeignEnv",
    "ForeignScreen",
    "Game",
    "GoldenMean",
    "KeyDoor",
    "Lag",
    "LetterPolicy",
    "Maker",
    "ModelEnv",
    "OnlyFeatures",
    "PixelRun",
    "Player",
    "RandomLinear",
    "RandomMachine",
    "RandomPolicy",
    "RandomRandomXor",
    "Registered",
    "Rollouts",
    "Screen",
    "ScreenSpec",
    "StatePolicy",
    "StepBatch",
    "TMaze",
    "ThreeVariables",
    "Tiger",
    "TimeStep",
    "TimedTMaze",
    "Uploaded",
    "Variation",
    "VectorEnv",
    "chase_expert",
    "check_enabled",
    "copies_of",
    "copy_of",
    "doubts_about",
    "enabled_ids",
    "environment_used",
    "freeze_statistics",
    "is_environment",
    "is_picture",
    "load_statistics",
    "make_task",
    "one_environment",
    "play_episode",
    "played_at_random",
    "reward_of",
    "share_statistics",
    "statistics_of",
    "underlying",
    "with_fixed_statistics",
]
