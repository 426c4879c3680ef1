import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run in parallel, and OpenMP threads that busy-wait would slow all of them.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _ignore_the_users_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("UNIFILAR_") and name not in (
                "UNIFILAR_CORPUS",
                "UNIFILAR_NO_SKIPS",
            ):
                patch.delenv(name)
        patch.setenv("UNIFILAR_RUNS_FOLDER", str(tmp_path_factory.mktemp("runs")))
        yield


@pytest.fixture
def corpus():
    if "UNIFILAR_CORPUS" not in os.environ:
        pytest.skip("set UNIFILAR_CORPUS to the folder of outside data")
    return Path(os.environ["UNIFILAR_CORPUS"])


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector away from the imports, which would double the time to collect."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Run the folders with the longest tests first, so that short ones fill the cores last."""
    ranks = {"service": 0, "tests": 0, "probing": 1, "runs": 1, "learning": 1}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, 2))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("UNIFILAR_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"may not be skipped here: {report.longrepr}"
    return report
