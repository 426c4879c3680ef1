"""The torch parts that learners and agents share. Importing this loads torch."""

from unifilar._networks.bottleneck import Bottleneck
from unifilar._networks.devices import computing_on
from unifilar._networks.recurrent import RecurrentCore
from unifilar._networks.ternary import Ternary
from unifilar._networks.vq_vae import VectorQuantiser

__all__ = ["Bottleneck", "RecurrentCore", "Ternary", "VectorQuantiser", "computing_on"]
