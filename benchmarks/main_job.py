"""Times key-door-1 from pressing Run to a finished page, with the whole service's memory."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from live import Service, browser, eventually


def main(home: Path) -> None:
    # An empty cache makes this a first run, which compiles the hot loops.
    cold = {"NUMBA_CACHE_DIR": str(home / "compiled")}
    with Service(home, "--workers", "2", **cold) as service, browser() as chromium:
        page = chromium.new_page()
        for which in ("first", "second"):
            page.goto(service.link)
            sizes = []

            def finished(sizes: list[int] = sizes) -> bool:
                with suppress(psutil.NoSuchProcess):
                    family = [psutil.Process(service.process.pid), *service.processes()]
                    sizes.append(sum(process.memory_full_info().pss for process in family))
                time.sleep(0.4)
                return all(page.locator(x).count() for x in (".workbench .state", ".main-svg"))

            began = time.perf_counter()
            page.get_by_role("button", name="Run Key-door, layout 1").click()
            eventually(finished, seconds=600)
            seconds = time.perf_counter() - began
            print(f"The {which} run: {seconds:.0f} s, {max(sizes) / 2**20:.0f} MB at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
