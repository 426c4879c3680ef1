"""From labelled histories to a minimal unifilar machine. No torch."""
