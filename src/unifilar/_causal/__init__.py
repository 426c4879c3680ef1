"""Invariance across environments: the causal features, and representations that keep to them."""

from unifilar._causal.icp.result import InvarianceResult, state_features, summarise_features
from unifilar._causal.icp.spec import FIND_FEATURES, IcpSettings, InvarianceSpec, Test
from unifilar._causal.misa.result import MisaResult, state_misa, summarise_misa
from unifilar._causal.misa.saved import Representation
from unifilar._causal.misa.source import COMPARE_METHODS, FamilySource, built_in_family, own_family
from unifilar._causal.misa.spec import MisaSettings, MisaSpec
from unifilar._causal.narrowing import narrowed
from unifilar._causal.presets import INVARIANCE_PRESETS, MISA_PRESETS

__all__ = [
    "COMPARE_METHODS",
    "FIND_FEATURES",
    "INVARIANCE_PRESETS",
    "MISA_PRESETS",
    "FamilySource",
    "IcpSettings",
    "InvarianceResult",
    "InvarianceSpec",
    "MisaResult",
    "MisaSettings",
    "MisaSpec",
    "Representation",
    "Test",
    "built_in_family",
    "narrowed",
    "own_family",
    "state_features",
    "state_misa",
    "summarise_features",
    "summarise_misa",
]
