"""The torch parts that learners and agents share. Importing this loads torch."""
