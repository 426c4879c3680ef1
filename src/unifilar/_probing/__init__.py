"""Looking inside a recurrent policy: which causal states its memory confuses, at what cost."""

from unifilar._probing.policies import is_policy
from unifilar._probing.result import ProbeResult, state_probe, summarise_probe
from unifilar._probing.spec import AgentRun, ProbeSettings, ProbeSpec
from unifilar._probing.subjects import PROBE_TRACES, ProbedPolicy, probe_log, probe_policy

__all__ = [
    "PROBE_TRACES",
    "AgentRun",
    "ProbeResult",
    "ProbeSettings",
    "ProbeSpec",
    "ProbedPolicy",
    "is_policy",
    "probe_log",
    "probe_policy",
    "state_probe",
    "summarise_probe",
]
