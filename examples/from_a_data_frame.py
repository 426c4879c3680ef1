"""Find the hidden state of a pump in its log, then check a new log against it."""

import random

import polars as pl

import unifilar


def pump_log(shifts: int) -> pl.DataFrame:
    """The pump only flows once it is primed, and nothing in the log says whether it is."""
    rows = []
    for shift in range(shifts):
        primed = False
        for _ in range(20):
            action = random.choice(["prime", "run", "drain"])
            rows.append((shift, action, "flow" if action == "run" and primed else "quiet"))
            primed = {"prime": True, "run": primed, "drain": False}[action]
    return pl.DataFrame(rows, ["episode", "action", "observation"], orient="row")


random.seed(0)
machine = unifilar.learn(pump_log(300)).machine
print(machine)

today = pl.DataFrame({"action": ["prime", "run", "run"], "observation": ["quiet", "flow", "quiet"]})
for step in machine.label(today).iter_rows(named=True):
    print(step["action"], step["observation"], step["flag"] or "as expected")
