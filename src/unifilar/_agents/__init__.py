"""Agents that act on learned states."""
