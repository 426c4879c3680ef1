"""The catalogue of environments."""
