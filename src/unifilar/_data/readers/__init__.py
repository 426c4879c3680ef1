"""Users' files and data frames, as logs to learn from or models to simulate."""
