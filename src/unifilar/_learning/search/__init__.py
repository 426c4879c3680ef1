"""Red-blue state merging and local search, with a marginal-likelihood score."""
