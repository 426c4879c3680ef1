"""The kinds of run, and the one way to execute a spec."""
