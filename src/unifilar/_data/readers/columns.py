"""Which column, or which array, holds what."""

import re
from collections.abc import Sequence

from unifilar._core import InputError
from unifilar._data.readers.options import NO_COLUMN, Reading

# For each role, the positions of its columns. Only observations can have several.
Columns = dict[str, list[int]]

_USUAL = {
    "episode": "episode episodeid episodeindex episodeidx episodenumber ep epid epsid trajectory "
    "trajectoryid traj trajid trace traceid sequenceid",
    "step": "step stepid stepindex stepidx timestep t",
    "action": "action act input",
    "observation": "observation obs output symbol",
    "next_observation": "nextobservation nextobs observationnext obsnext newobs newobservation",
    "reward": "reward rew",
    "terminated": "terminated terminal isterminal termination",
    "truncated": "truncated truncation timeout",
    "done": "done isdone",
}
_ROLE_OF = {
    name + plural: role
    for role, names in _USUAL.items()
    for name in names.split()
    for plural in ("", "s")
}
_PART = re.compile(r"(next[\W_]*)?(?:observation|obs)s?(?:[\W_]+|(?=\d))(\w.*)", re.IGNORECASE)


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def part_name(name: str) -> str:
    """``obs_x`` and ``next_obs_x`` are both the part ``x``."""
    found = _PART.fullmatch(name.strip())
    return (found[2].rstrip("])") if found else name.strip()).casefold()


def known_names(names: Sequence[str], reading: Reading) -> int:
    """How many of these names we could use, or 0 if no observation is among them."""
    wanted = {plain(name) for name in (reading.observation or "").split(",") if name.strip()}
    roles = [_usual_role(name) for name in names]
    named = sum(plain(name) in wanted for name in names)
    observed = named if wanted else "observation" in roles
    return named + len(set(roles) - {None}) if observed else 0


def assign(names: Sequence[str], reading: Reading) -> Columns:
    columns: Columns = {}
    for role in _USUAL:
        chosen: str | None = getattr(reading, role, None)
        if chosen is not None:
            wanted = chosen.split(",") if role.endswith("observation") else [chosen]
            columns[role] = (
                [] if chosen == NO_COLUMN else [find_column(names, one) for one in wanted]
            )
    taken = {position for positions in columns.values() for position in positions}
    if "terminated" in columns:
        columns["done"] = []
    for role in _USUAL:
        if role not in columns:
            free = [i for i, name in enumerate(names) if i not in taken]
            columns[role] = _usual_columns(names, free, role)
    if not columns["observation"]:
        raise InputError(no_observation(names))
    _pair_observations(names, columns, reading)
    return {role: positions for role, positions in columns.items() if positions}


def no_observation(names: Sequence[str]) -> str:
    return (
        f"no column is called 'observation' or 'obs'; the columns are {listed_columns(names)}. "
        "Name the right ones with the option observation"
    )


def usual_column(names: Sequence[str], role: str) -> int | None:
    return next(iter(_usual_columns(names, list(range(len(names))), role)), None)


def _usual_role(name: str) -> str | None:
    if plain(name) in _ROLE_OF:
        return _ROLE_OF[plain(name)]
    part = _PART.fullmatch(name.strip())
    return part and ("next_observation" if part[1] else "observation")


def _usual_columns(names: Sequence[str], free: list[int], role: str) -> list[int]:
    whole = [i for i in free if _ROLE_OF.get(plain(names[i])) == role]
    own_name = [i for i in whole if plain(names[i]) == plain(role)]
    if len(whole) > 1 and len(own_name) != 1:
        raise InputError(
            f"two columns may hold the {role.replace('_', ' ')}: "
            f"{listed_columns([names[i] for i in whole])}. Rename one, or name it in the options"
        )
    return own_name or whole or [i for i in free if _usual_role(names[i]) == role]


def _pair_observations(names: Sequence[str], columns: Columns, reading: Reading) -> None:
    """Order the parts by name, so that the order of a file's columns does not matter."""
    now, then = columns["observation"], columns["next_observation"]
    if reading.next_observation is None:
        following = {plain(name): i for i, name in enumerate(names)}
        by_part = {part_name(names[i]): i for i in then}
        found = [
            following.get("next" + plain(names[i]), by_part.get(part_name(names[i]))) for i in now
        ]
        if None not in found:
            then = [i for i in found if i is not None]
        elif len(now) > 1 and then:
            missing = names[now[found.index(None)]]
            raise InputError(f"the column {missing!r} has no partner among the next observations")
    if then and len(then) != len(now):
        raise InputError(f"{len(now)} columns hold the observation, but {len(then)} the next one")
    parts = [part_name(names[i]) for i in now]
    if len(set(parts)) < len(parts):
        raise InputError(f"two columns of the observation share a name: {listed_columns(parts)}")
    order = sorted(range(len(now)), key=lambda i: (len(parts[i]), parts[i]))
    columns["observation"] = [now[i] for i in order]
    columns["next_observation"] = [then[i] for i in order] if then else []


def find_column(names: Sequence[str], wanted: str) -> int:
    exact = [i for i, name in enumerate(names) if name == wanted.strip()]
    found = exact or [i for i, name in enumerate(names) if plain(name) == plain(wanted)]
    if len(found) != 1:
        count = "two columns are" if found else "no column is"
        raise InputError(
            f"{count} called {wanted.strip()!r}; the columns are {listed_columns(names)}"
        )
    return found[0]


def listed_columns(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)
