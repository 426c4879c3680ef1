"""Invariant causal prediction (Peters et al., 2016), on transitions from several environments."""
