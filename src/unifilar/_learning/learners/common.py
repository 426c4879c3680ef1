"""What every learner receives and returns."""

from typing import NamedTuple

from unifilar._core import Floats, make_rng
from unifilar._data import Episodes, find_dead_ends, get_outcome
from unifilar._learning.diagnostics.bootstrap import Relearner
from unifilar._learning.diagnostics.sufficiency import find_insufficient_states
from unifilar._learning.diagnostics.verdict import GraphChecks
from unifilar._learning.hmm.selection import HiddenModel
from unifilar._learning.rnn_rival import RnnRival
from unifilar._learning.search.flat_episodes import flatten
from unifilar._learning.search.hypothesis import Hypothesis
from unifilar._learning.search.local_search import find_ambiguous_edges
from unifilar._learning.search.problem import SearchProblem
from unifilar._learning.spec import LearningSettings
from unifilar._learning.split import DataSplit
from unifilar._machines import Machine

# No finite machine fits symbols that were cut from noisy measurements, so the search would add
# states for as long as a long log supports them. Beyond this length, it is kept short.
_MAX_THOROUGH_STEPS, _SHORT_SEARCH_PASSES = 150_000, 2


class LearningTask(NamedTuple):
    """A learner's input.

    Attributes:
        split: The data, with its training steps, folds and deadline.
        settings: The settings of the run.
        device: The torch device, for a learner that uses one.
        saved_encoder: An encoder that was trained on the same data, to use without training.
        context_losses: The better context model's bits on each validation step of each fold.
    """

    split: DataSplit
    settings: LearningSettings
    device: str
    saved_encoder: bytes | None
    context_losses: Floats

    def make_search_problem(self) -> SearchProblem:
        """Return a new search over the training steps, within the run's budget."""
        split, config = self.split, self.split.budget.search_config
        is_approximate = split.measurements is not None and not split.measurements.has_clear_symbols
        if is_approximate and len(split.training) > _MAX_THOROUGH_STEPS:
            config = config._replace(max_passes=_SHORT_SEARCH_PASSES, max_expansion_rounds=0)
        flat = flatten(split.training, config, split.deadline)
        return SearchProblem(split.training, flat, make_rng(self.settings.seed, "discretiser"))


class LearnedMachine(NamedTuple):
    """A learner's output.

    Attributes:
        training_machine: The machine from the training steps alone, which is the one scored.
        machine: The machine from all of the steps, which is the one saved.
        states_before_minimising: The size of the learner's first, unmerged machine.
        checks: The learner's findings about ``machine``.
        relearner: Learns the machine again on resampled data, if the learner supports that.
        has_tried_hmm: Whether the learner has already run ``select_hmm`` for its own use.
        hmm: The result of that, which is then not computed again.
        rnn_losses: The RNN's loss on each test step, in bits, if the learner trained one.
        rnn_rival: Its density and its proposals for a generator, if it reads measurements.
    """

    training_machine: Machine
    machine: Machine
    states_before_minimising: int
    checks: GraphChecks
    relearner: Relearner | None = None
    has_tried_hmm: bool = False
    hmm: HiddenModel | None = None
    rnn_losses: Floats | None = None
    rnn_rival: RnnRival | None = None


def check_graph(
    hypothesis: Hypothesis, episodes: Episodes, machine: Machine, ids: dict[int, int], quarter: int
) -> GraphChecks:
    """Find a machine's insufficient states, and its transitions whose target is ambiguous.

    Args:
        hypothesis: The machine in the search's form, with its counts on ``episodes``.
        episodes: All of the data.
        machine: The machine to check.
        ids: The machine's id for each state of the hypothesis that it keeps.
        quarter: The number of states that a quarter of the data supports.
    """
    insufficient = sorted(ids[x] for x in find_insufficient_states(hypothesis) if x in ids)
    edges = {
        (ids[state], episodes.alphabet[token].action, episodes.alphabet[token].outcome)
        for state, token in find_ambiguous_edges(hypothesis)
        if state in ids
    }
    # A transition that terminates or enters a dead end has no other possible target.
    final = {None, *find_dead_ends(machine)}
    continuing = [t for t in machine.transitions if t.target not in final]
    ambiguous = [t for t in continuing if (t.source, t.action, get_outcome(t)) in edges]
    return GraphChecks(insufficient, quarter, ambiguous)
