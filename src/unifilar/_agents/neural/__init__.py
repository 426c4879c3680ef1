"""What the algorithms with networks share. Importing this loads torch."""
