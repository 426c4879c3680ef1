"""The ε-machine, and all that is computed from it alone."""
