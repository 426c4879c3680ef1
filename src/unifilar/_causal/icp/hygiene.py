"""Setting aside the variables that no test could judge, and refusing too many."""

import unicodedata

import numpy as np

from unifilar._causal.icp.result import Doubt
from unifilar._causal.icp.spec import Test
from unifilar._causal.icp.variables import NO_NOISE, standardised
from unifilar._core import InputError, limits
from unifilar._data import FEWEST_ROWS, Transitions

# For each action.
_THIN_ROWS = 200


def cleaned(data: Transitions, test: Test) -> tuple[Transitions, list[Doubt]]:
    names, doubts = data.variables, []
    varying = [int(index) for index in np.flatnonzero(np.ptp(data.before, axis=0) > 0)]
    if constant := [name for index, name in enumerate(names) if index not in varying]:
        message = f"Left out because they never change: {', '.join(constant)}. Any may be a cause."
        doubts.append(Doubt(code="constant", message=message))
    if not varying:
        raise InputError("every variable is constant")
    if len(varying) > limits.MAX_VARIABLES:
        raise InputError(
            f"there are {len(varying):,} variables, and the limit is {limits.MAX_VARIABLES}. "
            "Choose some with the option variables"
        )
    kept: list[int] = []
    both = standardised(np.concatenate([data.before, data.after]))
    for index in varying:
        overlaps = np.abs(both[:, index] @ both[:, kept]) / len(both)
        if not kept or overlaps.max() < 1 - NO_NOISE:
            kept.append(index)
        else:
            copy, first = names[index], names[kept[overlaps.argmax()]]
            message = (
                f"{copy} repeats {first}, so it is left out. No data can tell which of the two is "
                f"a cause: read {first} as either."
            )
            doubts.append(Doubt(code="repeated", message=message))
    data = data.only(kept)
    _check_work(data, test)
    return data, doubts + _collinear(data) + _thin(data) + _lookalikes(data)


def _check_work(data: Transitions, test: Test) -> None:
    if test == "nonlinear" and len(data.rewards) > limits.MAX_NONLINEAR_ROWS:
        raise InputError(f"the nonlinear test takes at most {limits.MAX_NONLINEAR_ROWS:,} rows")


def _collinear(data: Transitions) -> list[Doubt]:
    scaled = standardised(data.before)
    variances, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    involved = (np.abs(directions[:, variances < NO_NOISE]) > 1e-4).any(axis=1)
    names = [name for name, tied in zip(data.variables, involved, strict=True) if tied]
    message = (
        f"Each of {', '.join(names)} is a weighted sum of the others, so they can stand in for "
        "one another and none may be found. Leave one out with the option variables."
    )
    return [Doubt(code="collinear", message=message)] if names else []


def _lookalikes(data: Transitions) -> list[Doubt]:
    """They may be meant to differ, so they are kept apart."""
    doubts = []
    for names in (data.environment_names, data.action_names):
        first: dict[str, str] = {}
        for name in filter(None, names):
            other = first.setdefault(
                unicodedata.normalize("NFKC", name).casefold().rstrip("."), name
            )
            if other != name:
                message = (
                    f"{other!r} and {name!r} are kept apart. If they are one, spell them alike."
                )
                doubts.append(Doubt(code="lookalikes", message=message))
    return doubts


def _thin(data: Transitions) -> list[Doubt]:
    compared = data.compared_actions()
    rare = [str(name) for action, name in enumerate(data.action_names) if action not in compared]
    message = (
        f"These actions were not taken {FEWEST_ROWS} times in each of two environments, so what "
        f"matters only after them may be missed: {', '.join(rare)}."
    )
    doubts = [Doubt(code="thin_actions", message=message)] if rare else []
    if len(data.rewards) < _THIN_ROWS * len(compared):
        message = f"With {len(data.rewards):,} rows, only a strong cause can be found."
        doubts.append(Doubt(code="thin_data", message=message))
    return doubts
