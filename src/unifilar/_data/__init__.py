"""Episodes and models, the readers of users' files, and symbols from measurements."""
