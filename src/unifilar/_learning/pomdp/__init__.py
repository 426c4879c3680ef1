"""A sparse POMDP that is grown by splitting and merging states, while data is being collected."""
