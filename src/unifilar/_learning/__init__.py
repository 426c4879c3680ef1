"""From episodes to a machine and its verdict."""
