"""`unifilar backup` and `unifilar restore`."""

import sys
from pathlib import Path

from unifilar_cli.terminal import complain, say
from unifilar_store import backups
from unifilar_store.settings import Settings
from unifilar_store.store import Store, explaining_outages


def back_up(file: Path) -> bool:
    """False if a file was missing or damaged. The backup then holds everything else."""
    store = Store(Settings())
    with explaining_outages():
        store.check_files()
        faults = backups.back_up(store.database, store.files, file)
    for fault in faults:
        complain(fault)
    if faults:
        print("If a run replaced or deleted those meanwhile, back up again.", file=sys.stderr)
    say(f"Saved in {file}")
    return not faults


def restore(file: Path) -> None:
    store = Store(Settings())
    with explaining_outages():
        backups.restore(store.database, store.files, file)
    say("Restored. Runs that were unfinished go on when the service starts.")
