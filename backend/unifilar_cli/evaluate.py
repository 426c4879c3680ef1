"""The command `unifilar evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from unifilar._core import MAX_SEED, InputError, InputFile, decode_text
from unifilar_cli.options import with_reading_flags
from unifilar_cli.terminal import echo, echo_diagnostics

_TABLE_FORM = 'It must be a JSON object from observations to actions, such as {"hot": "cool"}.'


@with_reading_flags
def evaluate(
    log: Annotated[Path, typer.Argument(help="A log with actions and rewards.")],
    policy: Annotated[
        Path,
        typer.Argument(
            help='A JSON object from observations to actions. The key "*" gives a default, and an '
            "action may be an object of probabilities."
        ),
    ],
    reading: dict[str, Any],
    seed: Annotated[
        int, typer.Option(min=0, max=MAX_SEED, help="The seed of the models and the simulation.")
    ] = 0,
    out: Annotated[Path | None, typer.Option(help="A .json file for the result.")] = None,
) -> None:
    """Predict the return of your own policy from a log, with a 95% interval."""
    from unifilar._data import parse_reading_options
    from unifilar._learning import evaluate_user_policy
    from unifilar_cli.export import check_not_an_input, write_file

    if out is not None:
        check_not_an_input(out, (log, policy))
        if out.suffix.lower() != ".json":
            raise typer.BadParameter("The file name must end in .json.", param_hint="--out")
    table = _read_table(policy)
    result = evaluate_user_policy(log, parse_reading_options(reading), None, table, seed)
    echo(result.summary)
    echo_diagnostics(result.notes, result.warnings)
    if out is not None:
        write_file(out, result.model_dump_json(indent=2), inputs=(log, policy))
        echo(f"Saved in {out}")


def _read_table(path: Path) -> dict[str, Any]:
    try:
        table = json.loads(decode_text(InputFile.from_path(path)))
    except (json.JSONDecodeError, RecursionError):
        raise InputError(f"The policy {path} is not valid JSON. {_TABLE_FORM}") from None
    if not isinstance(table, dict) or table.get("format") == "unifilar.policy":
        raise InputError(f"The policy {path} is not a table. {_TABLE_FORM}")
    return table
