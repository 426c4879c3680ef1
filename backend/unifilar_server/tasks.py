"""Functions that routes run in a ``LimitedProcess``. Files are sent as bytes, and parsed there."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

from unifilar._core import InputFile
from unifilar._data import RawEpisodes, format_safe_csv
from unifilar._inspection import Heatmap, compute_heatmap, heatmap_to_csv
from unifilar._learning import ControllerView, build_run_controller, reduce_run_policy
from unifilar._machines import (
    BisimulationMetric,
    Generator,
    Machine,
    Plan,
    export_controller,
    label_episodes,
    label_log,
    parse_generator,
    parse_machine,
    place_on_machine,
    plan_hidden_route,
    read_log_for_model,
)

ModelKind = Literal["machine", "generator"]

_Result = TypeVar("_Result")


class StoredModel(NamedTuple):
    """The JSON file of a machine or a generator."""

    kind: ModelKind
    content: bytes

    def parse(self) -> Machine | Generator:
        return (parse_machine if self.kind == "machine" else parse_generator)(self.content)


class LabellingInput(NamedTuple):
    """A model and a log to evaluate under it, both unparsed."""

    model: StoredModel
    file: InputFile
    inputs: InputFile | None
    reading: dict[str, Any]

    def apply(self, function: Callable[..., _Result], *args: Any) -> _Result:
        """Parse the model and the log, and return ``function(model, log, *args)``."""
        model = self.model.parse()
        log = read_log_for_model(model, self.file, self.reading, self.inputs)
        return function(model, log, *args)


def export_model(model: StoredModel, format_name: str, **options: Any) -> str | bytes:
    content: str | bytes = model.parse().export(format_name, **options)
    return content


def compute_distances(model: StoredModel, discount: float, metric: BisimulationMetric) -> bytes:
    """Return the bisimulation distances between a model's states, as the JSON of a ``Heatmap``."""
    return compute_heatmap(model.parse(), discount, metric).model_dump_json().encode()


def plan_on_measurements(
    generator: StoredModel,
    machine: StoredModel | None,
    start: int | None,
    discount: float,
    hide_rewards: bool,
) -> Plan:
    """Plan on a generator of measurements, and place the steps on the machine if one is given."""
    plan = plan_hidden_route(model := generator.parse(), start, discount, hide_rewards)
    return plan if machine is None else place_on_machine(plan, model, machine.parse())


def view_controller(files: dict[str, bytes], max_nodes: int) -> ControllerView:
    return reduce_run_policy(files, max_nodes).view


def export_run_controller(files: dict[str, bytes], max_nodes: int, format_name: str) -> str | bytes:
    return export_controller(build_run_controller(files, max_nodes), format_name) or ""


def export_distances(heatmap: bytes) -> str:
    """Convert the JSON of a ``Heatmap`` to CSV."""
    return heatmap_to_csv(Heatmap.model_validate_json(heatmap))


def export_labels(
    model: Machine | Generator, log: RawEpisodes, by: str, rate: float, smooth: bool, beliefs: bool
) -> bytes:
    """Return a log's labels as CSV, by "step" or by "episode" at a false alarm ``rate``."""
    if by == "episode":
        return format_safe_csv(label_episodes(model, log, rate)).encode()
    return format_safe_csv(label_log(model, log, smooth, beliefs)).encode()


def count_alarms(model: Machine | Generator, log: RawEpisodes, rate: float) -> dict[str, Any]:
    """Count a log's anomalous and unfinished episodes at a false alarm ``rate``.

    The result also lists the warnings that labelling adds, but not those from reading the log.
    """
    num_reading_warnings = len(log.remarks.warnings)
    labels = label_episodes(model, log, rate)
    counts = {name: int(labels[name].sum()) for name in ("anomalous", "unfinished")}
    warnings = log.remarks.warnings[num_reading_warnings:]
    return {"episodes": len(labels), **counts, "warnings": warnings}
