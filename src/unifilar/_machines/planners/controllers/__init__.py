"""Finite-state controllers, or policy graphs (Kaelbling, Littman and Cassandra, 1998).

Each module is built only on those before it:

- `evaluation` holds the model as matrices, and computes the exact value of a controller.
- `extraction` builds a controller that imitates a policy, and `reduction` makes it small.
- `agreement` compares its actions with the policy's.
- `policy_graph` runs those, and holds the result in the model's own names.
- `drawing` labels its edges and exports it, and `playing` plays it.
"""
