"""The work that is done in a capped process. Files go there as bytes, and are parsed there."""

from typing import Any, Literal, NamedTuple

from unifilar._core import File
from unifilar._data import RawEpisodes, sheet
from unifilar._inspection import (
    Heatmap,
    LabelledRow,
    LogReview,
    heatmap_sheet,
    review_log,
    rows_around,
)
from unifilar._machines import (
    Generator,
    Machine,
    Score,
    label_episodes,
    label_log,
    parse_generator,
    parse_machine,
    read_for,
    score_log,
)

ModelKind = Literal["machine", "generator"]


class StoredModel(NamedTuple):
    kind: ModelKind
    content: bytes

    def parsed(self) -> Machine | Generator:
        return (parse_machine if self.kind == "machine" else parse_generator)(self.content)


class Labelling(NamedTuple):
    """A log, and what judges it."""

    model: StoredModel
    file: File
    inputs: File | None
    reading: dict[str, Any]

    def opened(self) -> tuple[Machine | Generator, RawEpisodes]:
        model = self.model.parsed()
        return model, read_for(model, self.file, self.reading, self.inputs)


def exported(model: StoredModel, name: str, **how: Any) -> str | bytes:
    content: str | bytes = model.parsed().export(name, **how)
    return content


def distances_sheet(heatmap: bytes) -> str:
    return heatmap_sheet(Heatmap.model_validate_json(heatmap))


def steps_sheet(labelling: Labelling) -> bytes:
    return sheet(label_log(*labelling.opened())).encode()


def episodes_sheet(labelling: Labelling, false_alarms: float) -> bytes:
    return sheet(label_episodes(*labelling.opened(), false_alarms)).encode()


def alarms(labelling: Labelling, false_alarms: float) -> dict[str, Any]:
    model, log = labelling.opened()
    known = len(log.remarks.warnings)
    verdicts = label_episodes(model, log, false_alarms)
    counts = {name: int(verdicts[name].sum()) for name in ("anomalous", "unfinished")}
    return {"episodes": len(verdicts), **counts, "warnings": log.remarks.warnings[known:]}


def score(labelling: Labelling) -> Score:
    return score_log(*labelling.opened())


def review(labelling: Labelling, false_alarms: float) -> LogReview:
    return review_log(*labelling.opened(), false_alarms)


def rows(labelling: Labelling, at: int) -> list[LabelledRow]:
    return rows_around(*labelling.opened(), at)
