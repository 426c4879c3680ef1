"""Every discretiser that a spec can name."""

from unifilar._discretisers.base import Discretiser
from unifilar._discretisers.evidence import EVIDENCE
from unifilar._discretisers.k_means import K_MEANS
from unifilar._discretisers.ternary import TERNARY
from unifilar._discretisers.vq_vae import VQ_VAE
from unifilar._specs.run import DiscretiserName

DISCRETISERS: dict[DiscretiserName, Discretiser] = {
    "evidence": EVIDENCE,
    "k-means": K_MEANS,
    "ternary": TERNARY,
    "vq-vae": VQ_VAE,
}
