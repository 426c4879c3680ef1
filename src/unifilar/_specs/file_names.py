"""The names of the files that a run leaves."""

MACHINE_FILE = "machine.json"
ENCODER_FILE = "encoder.safetensors"
AGENT_FILE = "agent.safetensors"
EPISODES_FILE = "episodes.json"
EXAMPLES_FILE = "examples.json"
FRAMES_FILE = "frames.png"
MERGES_FILE = "merges.json"
STUDY_FILE = "study.json"
REPRESENTATION_FILE = "representation.safetensors"
FAMILY_FILE = "family.png"
FEATURES_FILE = "causal-features.json"
RESULT_FILE = "result.json"
SPEC_FILE = "spec.json"
METRICS_FILE = "metrics.csv"
# Every file of a checkpoint begins with this, and nothing else does.
CHECKPOINT_PREFIX = "checkpoint-"


def heatmap_file(metric: str) -> str:
    return f"bisimulation-{metric}.json"
