"""Prints the share of HDFS traces that are flagged, with and without endings."""

import logging
import warnings
from itertools import pairwise

import polars as pl

import unifilar
from benchmarks.trials import CORPUS

_LEARNED_FROM = 1_800


def _traces(kind: str) -> list[list[str]]:
    return [line.split() for line in (CORPUS / f"logs/hdfs-{kind}.txt").read_text().splitlines()]


def _by_machine(learned_from, ends):
    machine = unifilar.learn(learned_from, ends=ends, learner="search").machine
    impossible = (pl.col("flag").fill_null("rare") != "rare").any()
    return lambda traces: machine.label(traces).group_by("episode").agg(impossible)["flag"].mean()


def _by_pairs(learned_from, ends):
    """The simplest rival: a pair of neighbours that was never seen."""

    def pairs(trace):
        return set(pairwise([None, *trace, *[None] * (ends == "complete")]))

    known = set().union(*map(pairs, learned_from))
    return lambda traces: sum(not pairs(trace) <= known for trace in traces) / len(traces)


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    normal, abnormal = _traces("normal"), _traces("abnormal")
    print("| Method | Ends | Abnormal | Normal |\n|---|---|---|---|")
    for name, method in (("Machine", _by_machine), ("Unseen pairs", _by_pairs)):
        for ends in ("open", "complete"):
            flagged = method(normal[:_LEARNED_FROM], ends)
            shares = flagged(abnormal), flagged(normal[_LEARNED_FROM:])
            print(f"| {name} | {ends} | {shares[0]:.1%} | {shares[1]:.1%} |")


if __name__ == "__main__":
    main()
