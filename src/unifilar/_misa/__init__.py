"""Model-irrelevance state abstractions of rich observations (Zhang et al., 2020), and baselines."""
