"""What a machine's states mean, why two differ, and what merging them would cost."""
