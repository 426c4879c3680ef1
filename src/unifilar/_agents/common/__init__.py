"""What every algorithm shares. No torch."""
