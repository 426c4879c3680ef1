"""The arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import typer

from unifilar._core import DEVICE_PATTERN, MAX_SEED
from unifilar._data import ReadingOptions
from unifilar._learning import DiscretiserName, LearnerName


def _validate_device(name: str) -> str:
    if not DEVICE_PATTERN.fullmatch(name):
        raise typer.BadParameter("The device must be auto, cpu, cuda or cuda:N.")
    return name


def _collection_option(description: str) -> Any:
    return typer.Option(help=description, rich_help_panel="Collecting from an environment")


SpecName = Annotated[
    str,
    typer.Argument(metavar="PRESET|SPEC.json", help="The name of a preset, or a JSON spec file."),
]
Seed = Annotated[
    int | None, typer.Option(min=0, max=MAX_SEED, help="The seed of all randomness in the run.")
]
Out = Annotated[
    Path | None,
    typer.Option(
        help="The folder for the results. The default is a new folder in unifilar-runs. If the "
        "folder holds a different run, that run moves to replaced/N inside it."
    ),
]
TensorBoard = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="A folder in which the learning curves are written for TensorBoard. Each run of an "
        "experiment gets a subfolder.",
    ),
]
Device = Annotated[
    str,
    typer.Option(
        callback=_validate_device,
        help="The torch device: auto, cpu, cuda or cuda:N. With auto, small jobs use the CPU.",
    ),
]
Discretiser = Annotated[
    DiscretiserName | None,
    typer.Option(help="The method that discretises the RNN's state. The default is evidence."),
]
Learner = Annotated[
    LearnerName | None,
    typer.Option(help="The learner. The default is rnn, and search trains no neural network."),
]
SavedEncoder = Annotated[
    Path | None,
    typer.Option(help="The folder of an earlier run on the same data, whose RNN is reused."),
]
SavedModel = Annotated[
    Path, typer.Argument(help="A machine.json, a generator.json, or the folder of a run.")
]
Inputs = Annotated[
    Path | None, typer.Option(help="A file with the action for each symbol of a plain sequence.")
]
Discount = Annotated[
    float | None,
    typer.Option(help="The discount factor. The default is that of the model or run, or 0.99."),
]
HideRewards = Annotated[
    bool,
    typer.Option("--hide-rewards", help="Plan policies that act without seeing the rewards."),
]
Seconds = Annotated[
    float | None,
    typer.Option(
        help="A time budget for learning. If it runs out, the best model so far is saved."
    ),
]
States = Annotated[
    int | None,
    typer.Option(
        help="Fit a hidden Markov model with this many states. By default, the data decides."
    ),
]
Steps = Annotated[int | None, _collection_option("The total number of steps to collect.")]
Episodes = Annotated[int | None, _collection_option("The number of random episodes to collect.")]
MaxSteps = Annotated[int | None, _collection_option("The step at which an episode is truncated.")]
Column = Annotated[str | None, typer.Option(help="The name of this column, if it is unusual.")]


def _optional_flag_type(annotation: Any) -> Any:
    """Return the type of a reading flag: a choice if the field is a `Literal`, and else text."""
    return (annotation if get_origin(annotation) is Literal else str) | None


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one flag for each field of `ReadingOptions`.

    The flags replace the command's parameter `reading`, which receives a dict of those that the
    user set.
    """
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                _optional_flag_type(field.annotation),
                typer.Option(help=field.description, rich_help_panel="Reading a log"),
            ],
        )
        for name, field in ReadingOptions.model_fields.items()
    ]

    @functools.wraps(command)
    def command_with_flags(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in ReadingOptions.model_fields}
        command(**arguments, reading={k: v for k, v in values.items() if v is not None})

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    command_with_flags.__signature__ = inspect.Signature([*parameters, *flags])  # type: ignore[attr-defined]
    command_with_flags.__annotations__ = {p.name: p.annotation for p in (*parameters, *flags)}
    return command_with_flags
