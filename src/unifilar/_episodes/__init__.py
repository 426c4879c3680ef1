"""Logged experience: its arrays, its readers and its collection."""
