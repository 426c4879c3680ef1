"""The POMDP solver behind `plan_on_beliefs`, which docs/method.md describes.

Each module is built only on those before it:

- `sparse_pomdp` holds the model as arrays, and `budget` counts the work that is done.
- `fixed_points` computes the fast informed bound and the values of a controller.
- `lower_bound` holds alpha vectors, and `upper_bound` holds the points of a sawtooth bound.
- `trials` chooses the beliefs at which the bounds are backed up, and `bounds` mixes their kinds.
- `certification` turns alpha vectors into a controller, whose value is a guarantee.
- `search` alternates trials and certification, and decides when to stop.

The compiled loops never reorder sums, so that the results do not depend on the processor.
"""
