"""Whole runs, as generators of events."""
