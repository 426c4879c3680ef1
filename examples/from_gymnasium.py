"""Learn a Gymnasium environment, and write its machine and a report into this folder."""

from pathlib import Path

import gymnasium

import unifilar

learned = unifilar.learn(gymnasium.make("FrozenLake-v1"), name="Frozen lake", steps=100_000)
print(learned)
print("Return of the machine's policy:", learned.result["returns"]["value_iteration"])

learned.report("lake.html")
Path("lake.prism").write_text(learned.machine.export("prism"))
