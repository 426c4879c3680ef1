"""Errors, limits, random streams and the events of a run. It loads no large library."""
