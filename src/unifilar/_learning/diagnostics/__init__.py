"""How far to trust a learned machine."""
