"""The `unifilar` command. Each command imports what it needs, so that --help is quick."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from unifilar._errors import InputError, describe_invalid
from unifilar._specs.run import MAX_SEED, DiscretiserName, Learning
from unifilar_cli.specs import load_spec
from unifilar_cli.terminal import complain

app = typer.Typer(
    help="Find the hidden states that matter in a partially observable system.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _checked_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name):
        raise typer.BadParameter("use auto, cpu, cuda or cuda:N")
    return name


SpecName = Annotated[str, typer.Argument(metavar="PRESET|SPEC.json", show_default=False)]
Seed = Annotated[int | None, typer.Option(min=0, max=MAX_SEED, help="Fixes all randomness.")]
Out = Annotated[
    Path | None, typer.Option(help="A folder for result.json, machine.json and the rest.")
]
Device = Annotated[
    str,
    typer.Option(callback=_checked_device, help="auto, cpu, cuda or cuda:N. auto prefers CUDA."),
]
Discretiser = Annotated[DiscretiserName | None, typer.Option(help="By default, evidence.")]
SavedEncoder = Annotated[
    Path | None, typer.Option(help="The --out folder of a run on the same data, to skip training.")
]


@app.command()
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=0, max=256, help="Each runs one job at a time.")] = 2,
    device: Device = "auto",
) -> None:
    """Run the API, the dashboard and some workers."""
    from unifilar_cli.serving import serve

    serve(host, port, workers, device)


@app.command()
def worker(device: Device = "auto") -> None:
    """Run one more worker, on this machine or another."""
    from unifilar_store.settings import Settings
    from unifilar_workers.worker import work

    work(Settings(), device)


@app.command()
def submit(
    spec: SpecName,
    seed: Seed = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the run to its end.")] = False,
    url: Annotated[
        str | None,
        typer.Option(envvar="UNIFILAR_URL", help="By default, the service last started here."),
    ] = None,
) -> None:
    """Send a run to a service, and print its id."""
    from unifilar_cli.submitting import submit

    if not submit(load_spec(spec, seed=seed), url, wait=wait):
        raise typer.Exit(1)


@app.command()
def run(
    spec: SpecName,
    seed: Seed = None,
    out: Out = None,
    discretiser: Discretiser = None,
    encoder: SavedEncoder = None,
    device: Device = "auto",
) -> None:
    """Do a run in this process, with no service."""
    from unifilar_cli.local import run_spec

    run_spec(load_spec(spec, seed=seed, discretiser=discretiser), out, device, encoder)


@app.command()
def learn(
    file: Annotated[Path, typer.Argument(help="An episode table or a symbol sequence.")],
    seed: Seed = None,
    out: Out = None,
    inputs: Annotated[
        Path | None, typer.Option(help="The sequence of inputs that FILE answers.")
    ] = None,
    discretiser: Discretiser = None,
    encoder: SavedEncoder = None,
    device: Device = "auto",
) -> None:
    """Learn a machine from a file."""
    from unifilar._episodes.readers import read_log
    from unifilar_cli.local import run_log

    settings = Learning(seed=seed or 0, discretiser=discretiser or "evidence")
    run_log(read_log(file, inputs), settings, out, device, encoder)


def main() -> None:
    try:
        app()
    except InputError as error:
        message = str(error)
    except ValidationError as error:
        if error.title != "Settings":
            raise
        message = f"a UNIFILAR_ setting is wrong: {describe_invalid(error)}"
    except (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        message = f"cannot use {error.filename}: {error.strerror}"
    complain(message)
    sys.exit(2)
