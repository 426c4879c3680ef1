"""Invariance across environments: the causal features, and representations that keep to them."""
