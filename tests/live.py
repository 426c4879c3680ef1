"""Helpers that run a real service and a real browser, for tests and benchmarks."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import sync_playwright

COMMAND = str(Path(sys.executable).with_name("unifilar"))
# The headless shell is Chromium without its user interface, and needs half the CPU time.
_BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM = next(filter(None, map(shutil.which, _BROWSERS)), None)

QUICK_SPEC = {
    "environment": {"kind": "key-door", "map": "KS.D"},
    "collection": {"episodes": 200, "max_steps": 30},
    "encoder": {"updates": 40},
    "analysis": {"dqn_steps": 0},
}
ENDLESS_SPEC = {**QUICK_SPEC, "encoder": {"updates": 1_000_000}}
QUICK_AGENT = {
    "method": "tabular",
    "input": "true-state",
    "environment": {"kind": "key-door", "map": "K.SD"},
    "episodes": 200,
    "max_steps": 20,
}
QUICK_PIXELS = {
    "environment": {"kind": "curtain"},
    "steps": 400,
    "num_envs": 2,
    "batch_size": 2,
    "sequence_length": 6,
    "burn_in": 1,
    "memory": {"hidden": 8, "particles": 2, "latent": 2},
    "evaluation": {"episodes": 2, "every": 200, "curve_episodes": 1},
}
QUICK_FEATURES = {"kind": "invariance", "environment": {"kind": "three-variables", "rows": 100}}
QUICK_MISA = {
    "kind": "misa",
    "environment": {"kind": "chase"},
    "environments": 2,
    "steps": 200,
    "updates": 4,
    "episodes": 2,
}
# A service that several tests share keeps torch loaded between their runs.
KEEP_WARM_ENV = {"UNIFILAR_WARM_SECONDS": "600"}
QUICK_EXPERIMENT = {
    "base": QUICK_AGENT,
    "grid": {"input": ["true-state", "observation"]},
    "seeds": 2,
}


def wait_until(condition, seconds=120):
    """Poll ``condition`` until it returns a true value, and return that value."""
    start = time.monotonic()
    while not (value := condition()):
        elapsed = time.monotonic() - start
        assert elapsed < seconds, f"The condition was still false after {seconds} s."
        # Polling competes for CPU with the work that is awaited, so it slows down over time.
        time.sleep(0.1 if elapsed < 3 else 0.3)
    return value


def filter_alive(processes):
    """Return the processes that exist and are not zombies."""

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if is_alive(process)]


class Service:
    """A running `unifilar serve` on a free port, with an API client that holds its token.

    Args:
        home: The service's home folder.
        *options: Extra command-line options.
        command: The `unifilar` executable. Another installation does not inherit PYTHONPATH.
        **settings: Extra environment variables.
    """

    def __init__(self, home, *options, command=COMMAND, **settings):
        excluded = ("UNIFILAR_",) if command == COMMAND else ("UNIFILAR_", "PYTHONPATH")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(excluded)}
        self.environment = inherited | {"UNIFILAR_HOME": str(home), **settings}
        self.log = Path(home, "service.log")
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [command, "serve", "--port", "0", "--workers", "1", *options],
                env=self.environment,
                cwd=home,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        link = re.search(r"http://\S+", self.process.stdout.readline())
        assert link, self.log.read_text()
        self.link = link[0]
        self.address, self.token = self.link.split("/?token=")
        headers = {"Authorization": f"Bearer {self.token}"}
        self.api = httpx.Client(base_url=f"{self.address}/api/v1", headers=headers, timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, signal_number=signal.SIGINT):
        self.api.close()
        self.process.send_signal(signal_number)
        self.process.stdout.close()
        return self.process.wait(30)

    def submit(self, spec):
        return self.api.post("/runs", json=spec).raise_for_status().json()["id"]

    def get_run(self, run_id):
        return self.api.get(f"/runs/{run_id}").raise_for_status().json()

    def wait_for_run(self, run_id):
        wait_until(lambda: self.get_run(run_id)["status"] not in ("queued", "running"))
        return self.get_run(run_id)

    def wait_for_run_process(self, run_id):
        """Wait until a run has started, and return its process. No other run may be under way."""
        wait_until(lambda: self.get_run(run_id)["stage"] not in (None, "Starting"))
        return max(self.find_processes("fork_server"), key=psutil.Process.create_time)

    def find_processes(self, name=""):
        """Return the service's live descendants whose command line contains ``name``."""
        matches = []
        for process in filter_alive(psutil.Process(self.process.pid).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                if name in " ".join(process.cmdline()):
                    matches.append(process)
        return matches


@contextmanager
def launch_browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)
