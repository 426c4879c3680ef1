"""The REST API and the dashboard's host. Private: nothing here is public API."""

__all__: list[str] = []
