"""Telling the two kinds of agent's spec apart."""

from typing import Any, get_args

from unifilar._agents.pixels.spec import PixelMethod, PixelSpec
from unifilar._agents.spec import AgentSpec
from unifilar._envs.catalogue import ScreenSpec

AnyAgentSpec = AgentSpec | PixelSpec

_SCREENS = [spec.model_fields["kind"].default for spec in get_args(ScreenSpec)]


def on_pixels(fields: dict[str, Any]) -> bool:
    """Without ``kind``, the environment or the method decides."""
    if "kind" in fields:
        return bool(fields["kind"] == "pixel-agent")
    environment = fields.get("environment")
    seen = isinstance(environment, dict) and environment.get("kind") in _SCREENS
    return seen or fields.get("method") in get_args(PixelMethod)


def parse_agent(fields: dict[str, Any]) -> AnyAgentSpec:
    return (PixelSpec if on_pixels(fields) else AgentSpec).model_validate(fields)
