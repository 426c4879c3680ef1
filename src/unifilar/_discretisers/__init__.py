"""Ways from the encoder's continuous states to a minimal unifilar machine."""
