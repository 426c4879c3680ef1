"""Run commands and scripts in child processes, which are forked with slow imports preloaded."""

import gc
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

from live import COMMAND
from unifilar._agents import METHODS
from unifilar._causal.misa.source import COMPARE_METHODS
from unifilar._learning.registry import LEARNERS

_CONTEXT = multiprocessing.get_context("forkserver")
_SLOW = [one.module for one in (LEARNERS["rnn"].code, METHODS["dqn"].code, COMPARE_METHODS)]
# Runs import the first three on demand. The fork server does not have this folder on its path, so
# the libraries of `live` are named in its place.
_SLOW += ["torch._dynamo", "scipy.optimize", "networkx", "httpx", "playwright.sync_api"]
_CONTEXT.set_forkserver_preload(["unifilar_cli.main", *_SLOW])


def _run(arguments, cwd, env, folder):
    gc.freeze()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), number)
    sys.argv = arguments
    runpy.run_path(arguments[0], run_name="__main__")


def run_script(*arguments, cwd=".", env=None):
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        process = _CONTEXT.Process(
            target=_run, args=(arguments, cwd, dict(env or os.environ), folder)
        )
        process.start()
        process.join()
        printed = [Path(folder, name).read_text("utf-8") for name in ("stdout", "stderr")]
    return CompletedProcess(arguments, process.exitcode, *printed)


def run_command(*arguments, **where):
    return run_script(COMMAND, *arguments, **where)
