"""Experiments: from the runs of variants and seeds to a table and curves. No torch."""
