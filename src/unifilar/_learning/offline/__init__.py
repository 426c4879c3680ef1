"""Policies from a log alone, and estimates of their returns. docs/offline.md has the method.

- `logged_rows` holds the log, and `filtering` runs a model's filter over many episodes.
- `cloning` fits the logged behaviour, as a `tree` on `features` of the history.
- `simulation` plays a policy in a model, and `estimation` corrects the result against the log.
- `evaluation` combines two models' estimates, and `confounding` tests their main assumption.
- `recommendation` chooses a run's policy, and `user_policies` adapts a user's own.
"""
