"""One file for each. `registry.py`, a level up, names them."""
