"""One file for each. `registry.py`, a level up, lists them."""
