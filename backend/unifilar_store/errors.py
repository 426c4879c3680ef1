"""Refusals. Each message is written for the user."""


class NotFoundError(LookupError):
    """The message says what is missing."""


class ConflictError(Exception):
    """It cannot be done as things stand. The message says what must change."""
