"""Environments, built in or a user's own, and the one way to step them."""
