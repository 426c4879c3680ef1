"""Putting a learned machine to use: on new logs, in a notebook, and under an agent."""
