"""The built dashboard, in static/. Private: nothing here is public API."""

__all__: list[str] = []
