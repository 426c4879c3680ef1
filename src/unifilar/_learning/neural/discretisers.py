"""Every discretiser that a spec can name."""

from unifilar._learning.neural.discretising import Discretiser
from unifilar._learning.neural.k_means import K_MEANS
from unifilar._learning.search.proposals import EVIDENCE
from unifilar._learning.spec import DiscretiserName
from unifilar._networks.ternary import TERNARY
from unifilar._networks.vq_vae import VQ_VAE

DISCRETISERS: dict[DiscretiserName, Discretiser] = {
    "evidence": EVIDENCE,
    "k-means": K_MEANS,
    "ternary": TERNARY,
    "vq-vae": VQ_VAE,
}
