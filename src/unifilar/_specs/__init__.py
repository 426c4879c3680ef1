"""What a run is asked to do, and what it reports. No torch."""
