"""The `unifilar` command and its subcommands.

Each subcommand imports what only it needs, so that the others start quickly.
"""

import errno
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import typer
from pydantic import BaseModel, ValidationError

from unifilar._causal import IcpSettings, InvarianceTest
from unifilar._core import (
    InputError,
    format_validation_error,
    validate_fields,
)
from unifilar._learning import LearningSettings
from unifilar._machines import DEFAULT_FALSE_ALARM_RATE
from unifilar._probing import ProbedPolicy, ProbeSettings, SequenceOptions
from unifilar._runs import Resources, RunRequest, load_request
from unifilar_cli.compare import compare
from unifilar_cli.evaluate import evaluate
from unifilar_cli.local import import_rl_packages, run_locally
from unifilar_cli.options import (
    Column,
    Device,
    Discount,
    Discretiser,
    Episodes,
    HideRewards,
    Inputs,
    Learner,
    MaxSteps,
    Out,
    SavedEncoder,
    SavedModel,
    Seconds,
    Seed,
    SpecName,
    States,
    Steps,
    TensorBoard,
    with_reading_flags,
)
from unifilar_cli.terminal import echo_error

app = typer.Typer(
    help="Find the hidden states that matter in a partially observable system.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _option_for_field(settings: type[BaseModel], name: str) -> Any:
    """Return a flag whose help text is the description of a spec's field."""
    return typer.Option(help=settings.model_fields[name].description)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8000,
    workers: Annotated[
        int,
        typer.Option(
            min=0, max=256, help="The number of workers. Each executes one run at a time."
        ),
    ] = 2,
    device: Device = "auto",
    plain_http: Annotated[
        bool,
        typer.Option(
            "--plain-http",
            envvar="UNIFILAR_PLAIN_HTTP",
            help="Allow a --host that other computers can reach, although traffic is unencrypted.",
        ),
    ] = False,
) -> None:
    """Start the REST API, the dashboard and local workers."""
    from unifilar_cli.serve import serve

    serve(host, port, workers, device, plain_http=plain_http)


@app.command()
def worker(device: Device = "auto") -> None:
    """Start one more worker, on this computer or another."""
    from unifilar_store.settings import Settings
    from unifilar_workers.worker import run_worker

    run_worker(Settings(), device)


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="The zip file to create.")]) -> None:
    """Copy the service's runs, datasets and files into one zip file. The service may be running."""
    from unifilar_cli.backup import back_up

    raise typer.Exit(0 if back_up(file) else 1)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A zip file that `unifilar backup` wrote.")],
) -> None:
    """Restore a backup into an empty service, which must be stopped."""
    from unifilar_cli.backup import restore

    restore(file)


@app.command()
def submit(
    spec: SpecName,
    seed: Seed = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the run to finish, and print its result.")
    ] = False,
    url: Annotated[
        str | None,
        typer.Option(
            envvar="UNIFILAR_URL",
            help="The address of the service. The default is the one last started here.",
        ),
    ] = None,
) -> None:
    """Submit a run or an experiment to a service, and print its id."""
    from unifilar_cli.submit import submit

    import_rl_packages()
    request = load_request(spec, {"seed": seed})
    if request.resources.source is not None:
        raise InputError("A service cannot open local files. Upload the file as a dataset.")
    if not submit(request.spec, url, wait=wait):
        raise typer.Exit(1)


@app.command()
def run(
    spec: SpecName,
    seed: Seed = None,
    out: Out = None,
    learner: Learner = None,
    discretiser: Discretiser = None,
    encoder: SavedEncoder = None,
    device: Device = "auto",
    seconds: Seconds = None,
    states: States = None,
    tensorboard: TensorBoard = None,
) -> None:
    """Execute a run or an experiment in this process, without a service."""
    import_rl_packages()
    request = load_request(spec, {"seed": seed})
    learning_options = {
        "learner": learner,
        "discretiser": discretiser,
        "seconds": seconds,
        "states": states,
    }
    if flags := [name for name, value in learning_options.items() if value is not None]:
        if request.spec.kind != "machine":
            raise InputError(f"--{flags[0]} applies only to a run that learns a machine.")
        request = load_request(spec, {"seed": seed, **learning_options})
    raise typer.Exit(0 if run_locally(request, out, device, encoder, tensorboard) else 1)


@app.command()
@with_reading_flags
def learn(
    reading: dict[str, Any],
    file: Annotated[str, typer.Argument(help="A log, a model file, gym:ID, or a pixel agent.")],
    seed: Seed = None,
    out: Out = None,
    inputs: Inputs = None,
    steps: Steps = None,
    episodes: Episodes = None,
    max_steps: MaxSteps = None,
    discount: Discount = None,
    hide_rewards: HideRewards = False,
    learner: Learner = None,
    discretiser: Discretiser = None,
    encoder: SavedEncoder = None,
    device: Device = "auto",
    seconds: Seconds = None,
    states: States = None,
) -> None:
    """Learn the causal states of a log, a model or a Gymnasium environment."""
    settings = validate_fields(
        LearningSettings,
        {
            "name": _name_from_path(file),
            "seed": seed or 0,
            "learner": learner or "rnn",
            "discretiser": discretiser or "evidence",
            "seconds": seconds,
            "states": states,
            "collection": {"steps": steps, "episodes": episodes, "max_steps": max_steps},
            "analysis": {"discount": discount, "hide_rewards": hide_rewards},
        },
    )
    import_rl_packages()
    resources = Resources(source=file, reading=reading, inputs=inputs)
    run_locally(RunRequest(settings, resources), out, device, encoder)


@app.command()
def invariance(
    file: Annotated[Path, typer.Argument(help="A table of transitions from several environments.")],
    out: Out = None,
    test: Annotated[InvarianceTest, _option_for_field(IcpSettings, "test")] = "linear",
    alpha: Annotated[float, _option_for_field(IcpSettings, "alpha")] = 0.05,
    variables: Annotated[str | None, _option_for_field(IcpSettings, "variables")] = None,
    targets: Annotated[str | None, _option_for_field(IcpSettings, "targets")] = None,
    seed: Seed = None,
    environment: Column = None,
    action: Column = None,
    reward: Column = None,
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of a text file. The default is UTF-8.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of an Excel workbook.")] = None,
) -> None:
    """Find the causal features in a table of transitions from several environments."""
    fields = {"test": test, "alpha": alpha, "variables": variables, "targets": targets}
    settings = validate_fields(
        IcpSettings, {"name": _name_from_path(file), "seed": seed or 0, **fields}
    )
    reading = {"environment": environment, "action": action, "reward": reward}
    reading |= {"encoding": encoding, "sheet": sheet}
    run_locally(RunRequest(settings, Resources(source=file, reading=reading)), out)


@app.command()
@with_reading_flags
def probe(
    reading: dict[str, Any],
    file: Annotated[
        Path,
        typer.Argument(help="A saved agent, a log with hidden vectors, or an .npy file of them."),
    ],
    plays_in: Annotated[
        str | None,
        typer.Option(
            help="The environment, as gym:ID or a model file. The default is the agent's own."
        ),
    ] = None,
    log: Annotated[
        Path | None, typer.Option(help="The observations that an .npy file's vectors followed.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            help="For a log without actions, the model or run whose beliefs are decoded. By "
            "default, one is learned from the log."
        ),
    ] = None,
    hidden: Annotated[str | None, _option_for_field(ProbeSettings, "hidden")] = None,
    steps: Annotated[int, _option_for_field(ProbeSettings, "steps")] = 60_000,
    max_steps: MaxSteps = None,
    discount: Discount = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Estimate a recurrent agent's regret, and find the states that its memory confuses.

    For a log without actions, regress a model's beliefs on the hidden vectors instead.
    """
    if plays_in is not None and log is not None:
        raise InputError("Give --plays-in for an agent, or --log for activations, but not both.")
    fields = {"hidden": hidden, "steps": steps, "max_steps": max_steps, "discount": discount}
    settings = validate_fields(
        ProbeSettings, {"name": _name_from_path(file), "seed": seed or 0, **fields}
    )
    import_rl_packages()
    resources = Resources(
        source=ProbedPolicy(file, plays_in or log, SequenceOptions(model)), reading=reading
    )
    run_locally(RunRequest(settings, resources), out)


def _name_from_path(file: str | Path) -> str:
    """Return a run name made of the printable characters of a file's name."""
    return "".join(filter(str.isprintable, Path(file).name))[-200:] or "Untitled run"


@app.command()
@with_reading_flags
def preview(
    reading: dict[str, Any],
    file: Annotated[Path, typer.Argument(help="A log or a model file.")],
    inputs: Inputs = None,
) -> None:
    """Show how a file would be read, without learning from it."""
    from unifilar_cli.preview import preview

    preview(file, inputs, reading)


@app.command()
@with_reading_flags
def label(
    reading: dict[str, Any],
    machine: SavedModel,
    file: Annotated[
        Path, typer.Argument(help="A log, or - to read CSV or JSON lines from standard input.")
    ],
    inputs: Inputs = None,
    out: Annotated[Path | None, typer.Option(help="The CSV file to write the labels to.")] = None,
    by: Annotated[
        Literal["step", "episode"], typer.Option(help="Write one row per step, or one per episode.")
    ] = "step",
    false_alarms: Annotated[
        float,
        typer.Option(help="The fraction of normal episodes that may be flagged as anomalous."),
    ] = DEFAULT_FALSE_ALARM_RATE,
    smooth: Annotated[
        bool, typer.Option("--smooth", help="Infer each step's state from its whole episode.")
    ] = False,
    beliefs: Annotated[
        bool, typer.Option("--beliefs", help="Add a column with the probability of each state.")
    ] = False,
) -> None:
    """Score a log with a model, and label each step's state or flag anomalous episodes."""
    from unifilar_cli.label import label, label_stream

    if str(file) != "-":
        label(machine, file, inputs, out, reading, false_alarms, by, smooth=smooth, beliefs=beliefs)
    elif smooth:
        raise InputError(
            "Smoothing needs each episode's later rows, but a stream is labelled as its rows "
            "arrive. Save the stream to a file, or leave out --smooth."
        )
    elif inputs is not None:
        raise InputError("A stream holds its actions in a column, so it takes no --inputs.")
    else:
        label_stream(machine, out, reading, false_alarms, by, beliefs=beliefs)


app.command()(compare)
app.command()(evaluate)


@app.command()
def export(
    source: SavedModel,
    file: Annotated[Path, typer.Argument(help="The file to write. Its extension sets the format.")],
    discount: Discount = None,
    share: Annotated[
        float | None,
        typer.Option(help="Draw only the transitions that cover this fraction of the data."),
    ] = None,
    names: Annotated[
        bool | None, typer.Option(help="Label each state with its most common history.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(help="Write the bisimulation distances, by the metric reward or predictive."),
    ] = None,
    controller: Annotated[
        bool,
        typer.Option("--controller", help="Write a run's policy as a finite-state controller."),
    ] = False,
    max_nodes: Annotated[
        int | None,
        typer.Option(help="The most nodes that the controller may have. The default is 30."),
    ] = None,
) -> None:
    """Export a model, or a run's results, in another format.

    The formats are figures (.svg, .pdf, .png, .tikz), graphs and models (.dot, .graphml, .mmd,
    .prism, .pomdp), a run's report (.html), and a run's key figures or a heatmap (.csv).
    """
    from unifilar_cli.export import export, write_controller

    if not controller and max_nodes is None:
        export(source, file, discount, share, names, metric)
    elif (discount, share, names, metric) == (None,) * 4:
        write_controller(source, file, max_nodes)
    else:
        raise InputError("A controller takes no --discount, --share, --names or --metric.")


def main() -> None:
    """Run the command. Bad input prints a one-line error and exits with status 2."""
    # Escape characters that the terminal cannot encode, as standard error already does.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        app()
    except InputError as error:
        message = str(error)
    except ValidationError as error:
        if error.title != "Settings":
            raise
        message = f"A UNIFILAR_ environment variable is invalid: {format_validation_error(error)}"
    except OSError as error:
        if error.filename is not None:
            message = f"Unifilar cannot use {error.filename}: {error.strerror}."
        elif error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            message = f"Unifilar cannot write its output: {error.strerror}."
        else:
            raise
    echo_error(message)
    sys.exit(2)
