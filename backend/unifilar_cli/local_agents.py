"""Agents and experiments in this process."""

import json
import traceback
from contextlib import suppress
from pathlib import Path

from unifilar import InputError
from unifilar._agents.result import AgentResult
from unifilar._agents.spec import AgentSpec
from unifilar._agents.trainees import AnyAgentSpec
from unifilar._api.learned import ShowProgress, files_of, save_files
from unifilar._causal.narrowing import narrowed
from unifilar._core import file_names
from unifilar._core.events import Events
from unifilar._envs.registered import Registered, enabled_ids
from unifilar._experiments.exports import table_text
from unifilar._experiments.spec import ExperimentSpec
from unifilar._experiments.summary import SeedOutcome, bands_of, table_of
from unifilar._runs.progress import progress_bar
from unifilar_cli.local import prepare
from unifilar_cli.terminal import complain, say, show_table, summarise_agent
from unifilar_store.settings import Settings

_CHECKPOINT_FOLDER = "checkpoint"
# Not every agent leaves these, and an earlier one's must not pass for this one's.
_OPTIONAL_FILES = (
    file_names.MACHINE,
    file_names.EXAMPLES,
    file_names.FEATURES,
    file_names.STUDY,
    "episode-[0-9]-*.png",
)


def run_agent(spec: AnyAgentSpec, out: Path | None, device: str) -> None:
    prepare(out, "agent")
    with progress_bar() as show:
        result = _train(spec, out, device, show)
    summarise_agent(result)
    say("Add --out FOLDER to keep the agent." if out is None else f"Saved in {out}")


def run_experiment(spec: ExperimentSpec, out: Path | None, device: str) -> bool:
    """One run after another, each saved as it ends. False if any of them failed."""
    prepare(out, spec.kind)
    arms = spec.arms()
    waiting = [(number, seed) for seed in spec.seed_list for number in range(len(arms))]
    trials: list[SeedOutcome] = []
    with progress_bar() as show:
        for number, seed in waiting:
            show("Running the experiment", len(trials) / len(waiting))
            run = arms[number].spec.model_copy(update={"seed": seed})
            folder = out and out / "runs" / f"variant-{number}-seed-{seed}"
            try:
                result = _finished(run, folder) or _train(run, folder, device, lambda *_: None)
                trials.append(SeedOutcome(number, seed, "succeeded", result))
            except Exception as error:  # One seed's failure is a result, and the rest go on.
                if not isinstance(error, InputError):
                    traceback.print_exception(error)
                complain(f"{run.name}, seed {seed}: {error}")
                trials.append(SeedOutcome(number, seed, "failed", None, str(error)))
    table = table_of(arms, trials)
    if out is not None:
        summary = {
            "version": 1,
            "kind": "experiment",
            "table": [row.model_dump(mode="json") for row in table],
            "curves": [band.model_dump(mode="json") for band in bands_of(arms, trials)],
        }
        files = {
            file_names.RESULT: json.dumps(summary, indent=1),
            file_names.SPEC: spec.model_dump_json(indent=1),
        }
        files |= {f"table.{end}": table_text(table, end) for end in ("csv", "md", "tex")}
        save_files({name: text.encode() for name, text in files.items()}, out)
    show_table(table)
    say("Add --out FOLDER to keep the results." if out is None else f"Saved in {out}")
    return all(trial.result for trial in trials)


def _finished(spec: AnyAgentSpec, folder: Path | None) -> AgentResult | None:
    """What an earlier call left for this very spec, so that a stopped experiment resumes."""
    try:
        if (
            folder
            and type(spec).model_validate_json((folder / file_names.SPEC).read_bytes()) == spec
        ):
            return AgentResult.model_validate_json((folder / file_names.RESULT).read_bytes())
    except (FileNotFoundError, ValueError):
        pass
    return None


def _train(spec: AnyAgentSpec, out: Path | None, device: str, show: ShowProgress) -> AgentResult:
    if isinstance(spec.environment, Registered):
        enabled_ids(Settings().enabled_packages)
    if spec.kind == "agent":
        import unifilar._agents.run as agent_run

        def train(ready: AgentSpec) -> Events:
            return agent_run.run(lambda: ready.environment.build(ready.seed), ready, device)

        files = files_of(narrowed(spec, train), spec, show)
    else:
        from unifilar._agents.pixels.run import run

        files = files_of(run(spec, device, out and out / _CHECKPOINT_FOLDER), spec, show)
    if out is not None:
        earlier = [path.name for pattern in _OPTIONAL_FILES for path in out.glob(pattern)]
        save_files(files, out, stale=earlier if (out / file_names.AGENT).exists() else [])
        if spec.kind == "pixel-agent":
            _remove_checkpoint(out / _CHECKPOINT_FOLDER)
    return AgentResult.model_validate_json(files[file_names.RESULT])


def _remove_checkpoint(folder: Path) -> None:
    """Any other file there is the user's."""
    for path in folder.glob(f"{file_names.CHECKPOINT_PREFIX}*"):
        path.unlink()
    with suppress(OSError):
        folder.rmdir()
