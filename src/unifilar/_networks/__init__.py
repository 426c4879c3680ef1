"""The torch parts that learners and agents share. Importing this loads torch."""

from unifilar._networks.adam import Adam
from unifilar._networks.bottlenecks import Bottleneck, Ternary, VectorQuantiser
from unifilar._networks.devices import computing_on, seed_torch
from unifilar._networks.long_memory import LongMemory
from unifilar._networks.recurrent import RecurrentCore

__all__ = [
    "Adam",
    "Bottleneck",
    "LongMemory",
    "RecurrentCore",
    "Ternary",
    "VectorQuantiser",
    "computing_on",
    "seed_torch",
]
