"""The names of the files that a run leaves."""

MACHINE = "machine.json"
# What the search found before the rest of the run. Only a service keeps it, to show meanwhile.
FIRST_MACHINE = "first-machine.json"
POLICY_MACHINE = "policy-machine.json"
GENERATOR = "generator.json"
POLICY = "policy.json"
BELIEFS = "beliefs.json"
ENCODER = "encoder.safetensors"
AGENT = "agent.safetensors"
EPISODES = "episodes.json"
EXAMPLES = "examples.json"
FRAMES = "frames.png"
MERGES = "merges.json"
STUDY = "study.json"
REPRESENTATION = "representation.safetensors"
FAMILY = "family.png"
FEATURES = "causal-features.json"
RESULT = "result.json"
SPEC = "spec.json"
METRICS = "metrics.csv"
# Every file of a checkpoint begins with this, and nothing else does.
CHECKPOINT_PREFIX = "checkpoint-"
# In the folder of checkpoints, it asks for one at once. The run removes it as it begins to save.
SAVE_NOW = "save-now"


def heatmap(metric: str) -> str:
    return f"bisimulation-{metric}.json"
