"""Machines in other tools' formats. In each of them, users' labels stay text."""
