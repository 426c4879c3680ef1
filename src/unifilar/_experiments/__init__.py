"""Variants and seeds, and the table and curves that sum them up."""
