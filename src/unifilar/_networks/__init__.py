"""The torch parts that learners and agents share. Importing this loads torch."""

from unifilar._networks.adam import Adam
from unifilar._networks.bottlenecks import Bottleneck, Ternary, VectorQuantiser
from unifilar._networks.devices import autocast, computing_on, mixed_precision, seed_torch
from unifilar._networks.graphs import GraphedFunction
from unifilar._networks.long_memory import LongMemory
from unifilar._networks.recurrent import RecurrentCore

__all__ = [
    "Adam",
    "Bottleneck",
    "GraphedFunction",
    "LongMemory",
    "RecurrentCore",
    "Ternary",
    "VectorQuantiser",
    "autocast",
    "computing_on",
    "mixed_precision",
    "seed_torch",
]
