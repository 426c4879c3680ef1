"""The ε-machine as a value, and everything computed from it. No torch."""
