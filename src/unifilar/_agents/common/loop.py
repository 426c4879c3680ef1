"""The one loop in which every algorithm acts and learns: Algorithm 1 of the paper."""

from collections.abc import Callable, Iterator

from unifilar._agents.common.algorithm import Algorithm, Losses, Pacing
from unifilar._agents.common.collector import Collector
from unifilar._agents.common.replay import Replay
from unifilar._agents.common.state import Stateful


class Trainer(Stateful):
    """Spreads the updates over the budget rather than over steps.

    Otherwise an agent whose episodes grow short would get fewer than its rivals.
    """

    changing = "algorithm collector updates losses"

    def __init__(
        self,
        algorithm: Algorithm,
        collector: Collector,
        pacing: Pacing,
        update: Callable[[Replay, float], Losses] | None = None,
    ) -> None:
        self.algorithm, self.collector, self.pacing = algorithm, collector, pacing
        self._update = update or algorithm.update
        # Those done so far, and the latest losses.
        self.updates, self.losses = 0, Losses()

    def __iter__(self) -> Iterator[bool]:
        """Yields at the start, and after each update or step, whether it was an update."""
        yield False
        copies = self.collector.copies
        while (updating := self.is_behind) or copies.waiting:
            if updating:
                self._update_once()
            else:
                self.collector.step(
                    self.algorithm, self.pacing.epsilon(copies.spent), self._catch_up
                )
            yield updating

    @property
    def is_behind(self) -> bool:
        spent, warm_up = self.collector.copies.spent, self.pacing.warm_up
        share = 1 if spent >= 1 else 0 if spent <= warm_up else (spent - warm_up) / (1 - warm_up)
        return self.collector.replay.steps > 0 and self.updates < int(self.pacing.updates * share)

    @property
    def progress(self) -> float:
        updates = self.pacing.updates
        return self.updates / updates if updates else min(1.0, self.collector.copies.spent)

    def _update_once(self) -> None:
        done = self.updates / self.pacing.updates
        self.losses = self._update(self.collector.replay, done) or self.losses
        self.updates += 1

    def _catch_up(self) -> None:
        while self.is_behind:
            self._update_once()
