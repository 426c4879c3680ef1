"""Apply each contributors' example in docs/extending.md to a copy of the library, and run it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import unifilar
from live import COMMAND

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text("utf-8")
EXAMPLES = dict(section.split("\n", 1) for section in PAGE.split("\n### ")[1:])


@pytest.mark.slow
@pytest.mark.parametrize("title", EXAMPLES)
def test_one_new_file_and_one_registration_are_enough(title, tmp_path):
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", EXAMPLES[title])
    assert [language for language, _ in blocks] == ["python", "diff", "sh"]
    (_, code), (_, change), (_, commands) = blocks
    # Another test may be writing to numba's cache, whose temporary files vanish.
    ignore = shutil.ignore_patterns("*.tmp.*")
    library = tmp_path / "library/unifilar"
    shutil.copytree(Path(unifilar.__file__).parent, library, ignore=ignore)

    new = library / code.splitlines()[0].removeprefix("# ")
    assert not new.exists()
    new.write_text(code, "utf-8")
    name, *hunks = change.split("@@\n")
    registry = library / name.removeprefix("--- ").strip()
    for hunk in hunks:
        before, after = (re.sub(r"(?m)^.", "", re.sub(rf"(?m)^\{x}.*\n", "", hunk)) for x in "+-")
        assert registry.read_text("utf-8").count(before) == 1
        registry.write_text(registry.read_text("utf-8").replace(before, after), "utf-8")

    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"PYTHONPATH": str(library.parent), "PATH": path}
    process = subprocess.run(
        ["sh", "-e"], input=commands, env=settings, cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    expected = re.findall(r"(?m)^# (.*)", commands)
    assert expected
    assert all(line in process.stdout for line in expected), process.stdout
