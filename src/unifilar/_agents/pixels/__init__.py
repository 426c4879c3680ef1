"""What is particular to agents on frames: their spec, films and clustered states."""
