"""Every constant of the search. Scores are in nats. docs/method.md has the formula."""

from typing import NamedTuple


class SearchConfig(NamedTuple):
    # To say where an edge leads: the choice among some fifty states.
    edge_cost: float = 4.0
    # The least and the most Dirichlet concentration that is fitted, and how many are tried.
    concentrations: tuple[float, float, int] = (1e-6, 100, 33)
    # A recording's first steps are read but not counted: its state may not be known yet.
    burn_in: int = 64
    # Two machines whose scores differ by less than this are both plausible.
    tie: float = 4.0
    # A gain below this, or below this share of the score, is rounding or not worth a pass.
    least_gain: float = 0.01
    least_share: float = 1e-5

    # Red-blue merging. A row refuses a merge when its data is this much likelier apart.
    contradiction: float = 7.0
    # Merging that has gone wrong makes ever more states. It stops after so many comparisons.
    work_a_step: int = 100
    least_work: int = 20_000_000
    # The machine that is found with the rewards hidden is tried if it is this many times smaller.
    far_smaller: int = 3

    # Local search ends after this many passes, which only a hypothesis that cycles would need.
    most_passes: int = 20
    # States are split only once a pass gains less than this share, or they must be merged again.
    settled_share: float = 0.001
    # A pass of splitting may double the states, and add this many, so that one state can grow.
    spare_states: int = 4
    # In pure noise, an edge that is used no more often than this cannot show where it leads.
    few_uses: int = 5
    # Rivals are sieved on a few short futures, then on more and longer: (futures, steps, kept).
    sieves: tuple[tuple[int, int, int], ...] = ((16, 8, 16), (128, 30, 3))
    # No refitting saves a rival that loses so many states' costs, and so much for each future.
    hopeless: tuple[int, float] = (3, 0.25)
    # A state costs this many times more while a hypothesis is cut down to its most useful ones.
    coarsening: int = 30

    # Larger memories. These three only bound the time: rounds, events tried, and states unrolled.
    most_rounds: int = 6
    most_events: int = 200
    most_unrolled: int = 600
    # Restoring a remembered bit mends a few states. Any larger growth is another machine.
    most_restored: float = 1.25

    # The RNN's states are clustered coarsely and finely, since no one count suits every size.
    clusters: tuple[int, ...] = (32, 256, 1000)
    # A step, how far the best machine must lead the RNN for clustering to be pointless, and how
    # far it must trail for the finest clustering to be worth its time.
    clear_lead: float = 0.05
    clear_lag: float = 0.005
    # The RNN's states that are enough to fit centres or a covariance on.
    sample: int = 20_000
    # Added to that covariance when ties are settled, as some units hardly vary.
    ridge: float = 1e-3


DEFAULTS = SearchConfig()
