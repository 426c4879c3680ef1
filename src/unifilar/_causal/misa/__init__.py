"""Model-irrelevance state abstractions (Zhang et al., 2020), and their baselines."""
