"""Reinforcement learning: one loop, replay and checkpoint, and a file for each algorithm."""

from unifilar._agents.agent import Agent
from unifilar._agents.common.algorithm import Weights
from unifilar._agents.control import with_returns
from unifilar._agents.pixels.spec import CLUSTERED_PLAY, PixelSpec, is_on_pixels
from unifilar._agents.pixels.study import Study
from unifilar._agents.presets import AGENT_PRESETS, ATARI_EPSILON, GAME_NAMES, PIXEL_PRESETS
from unifilar._agents.result import AgentResult, summarise_agent
from unifilar._agents.spec import AgentSettings, AgentSpec

__all__ = [
    "AGENT_PRESETS",
    "ATARI_EPSILON",
    "CLUSTERED_PLAY",
    "GAME_NAMES",
    "PIXEL_PRESETS",
    "Agent",
    "AgentResult",
    "AgentSettings",
    "AgentSpec",
    "PixelSpec",
    "Study",
    "Weights",
    "is_on_pixels",
    "summarise_agent",
    "with_returns",
]
