"""The torch parts that learners and agents share. Importing this loads torch."""

from unifilar._networks.bottlenecks import Bottleneck, Ternary, VectorQuantiser
from unifilar._networks.devices import computing_on
from unifilar._networks.recurrent import RecurrentCore

__all__ = ["Bottleneck", "RecurrentCore", "Ternary", "VectorQuantiser", "computing_on"]
