"""A test of whether one system produced two logs, and where they differ."""

from unifilar._comparison.comparing import compare_logs
from unifilar._comparison.reading import LogSource
from unifilar._comparison.result import ComparisonResult, differences_frame

__all__ = ["ComparisonResult", "LogSource", "compare_logs", "differences_frame"]
