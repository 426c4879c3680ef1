"""The commands. Private: nothing here is public API."""

__all__: list[str] = []
