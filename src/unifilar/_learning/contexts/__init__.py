"""Models that predict from recent history: an interpolated Markov chain and a context tree."""
