"""Assignment of roles, such as observation, action and reward, to columns or arrays by name."""

import re
from collections.abc import Iterable, Mapping, Sequence

from unifilar._core import InputError
from unifilar._data.readers.options import NO_COLUMN, ReadingOptions

# This maps each role to the positions of the columns that have it.
ColumnRoles = dict[str, list[int]]

XES_CASE_COLUMN = "case:concept:name"
# All the names below are in the form that ``normalize_name`` returns.
_ENVIRONMENT_NAMES = {"environment", "env", "environmentid", "envid", "domain"}
_STANDARD_NAMES = {
    "episode": "episode episodeid episodeindex episodeidx episodenumber ep epid epsid trajectory "
    "trajectoryid traj trajid trace traceid sequenceid",
    "step": "step stepid stepindex stepidx timestep t",
    "action": "action act input",
    "observation": "observation obs output symbol",
    "next_observation": "nextobservation nextobs observationnext obsnext newobs newobservation",
    "reward": "reward rew",
    "terminated": "terminated terminal isterminal termination",
    "truncated": "truncated truncation timeout timelimittruncated",
    "done": "done isdone episodeterminal",
    "first": "isfirst episodestart",
    "last": "islast",
    "lifecycle": "lifecycletransition lifecycle",
    "worker": "",
    "true_state": "",
}
# These count only if no column has a standard name. The most likely name comes first.
_FALLBACK_NAMES = {
    "observation": "conceptname activity activityname activityid activitykey event "
    "eventname eventtype",
    "case": "caseconceptname caseid case casekey casenumber casename",
    "time": "timetimestamp timestamp completetimestamp completetime endtimestamp endtime "
    "eventtimestamp eventtime datetime time ts starttimestamp starttime createdat loggedat date",
}
_MULTI_COLUMN_ROLES = ("observation", "next_observation", "action", "episode", "worker", "time")
_ROLE_BY_NAME = {
    name + plural: role
    for role, names in _STANDARD_NAMES.items()
    for name in names.split()
    for plural in ("", "s")
}
# This matches one part of an observation, such as obs_x, obs0 or next_obs_x.
_PART = re.compile(r"(next[\W_]*)?(?:observation|obs)s?(?:[\W_]+|(?=\d))(\w.*)", re.IGNORECASE)


def normalize_name(name: str) -> str:
    """Return a column name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def extract_part_name(name: str) -> str:
    """Return which part of the observation a column holds: "x" for obs_x and for next_obs_x."""
    match = _PART.fullmatch(name.strip())
    return (match[2].rstrip("])") if match else name.strip()).casefold()


def infer_role(name: str) -> str | None:
    """Return the role that a standard column name implies, or None for any other name."""
    if normalize_name(name) in _ROLE_BY_NAME:
        return _ROLE_BY_NAME[normalize_name(name)]
    part = _PART.fullmatch(name.strip())
    return part and ("next_observation" if part[1] else "observation")


def find_roles(names: Sequence[str]) -> set[str]:
    """Return the roles that these names imply, as standard names or as fallbacks."""
    positions = range(len(names))
    fallbacks = {role for role in _FALLBACK_NAMES if _find_fallback(names, positions, role)}
    return fallbacks | set(filter(None, map(infer_role, names)))


def score_header(
    names: Sequence[str],
    options: ReadingOptions,
    *,
    use_fallbacks: bool = True,
    allow_single: bool = False,
) -> int:
    """Return how many of these names are recognised, or 0 if they cannot be a table's header.

    Args:
        names: The cells of a line that may be a header.
        options: The reading options, which may name the observation's columns.
        use_fallbacks: Whether fallback names, such as "event" and "time", count.
        allow_single: Whether a fallback name is enough by itself. Such names are common words,
            so by default a second recognised name is needed.
    """
    num_paired = 2 * len(find_variable_pairs(names))
    if options.format == "transitions":
        return num_paired
    requested = options.observation or ""
    requested_names = [requested] if requested in names else requested.split(",")
    wanted = {normalize_name(name) for name in requested_names if name.strip()}
    num_wanted = sum(normalize_name(name) in wanted for name in names)
    standard_roles = set(filter(None, map(infer_role, names)))
    roles = find_roles(names) if use_fallbacks else standard_roles
    has_fallback = "observation" in roles and (len(roles) > 1 or allow_single)
    if num_wanted or (not wanted and ("observation" in standard_roles or has_fallback)):
        return num_wanted + len(roles)
    if is_transition_table(names, options):
        return num_paired
    # A header that lacks the observation is recognised, so that the error can list its columns.
    return int(not wanted and len(names) > 1 and options.true_state in names)


def is_transition_table(names: Sequence[str], options: ReadingOptions) -> bool:
    """Return whether these are the columns of a transition table rather than of a log.

    The log of a vector environment also has pairs of columns and an environment number. So if the
    pairs are called observations, there must be several, and no column may order the rows.
    """
    if options.format == "transitions" or options.observation:
        return options.format == "transitions"
    environments = set(map(normalize_name, names)) & _ENVIRONMENT_NAMES
    if not (options.environment or environments) or not (pairs := find_variable_pairs(names)):
        return False
    if options.environment or "observation" not in map(infer_role, names):
        return True
    roles = find_roles(names)
    is_unordered = roles <= {"observation", "next_observation", "action", "reward"}
    return is_unordered and "reward" in roles and len(pairs) > 1 and environments != {"envid"}


def is_event_name(name: str) -> bool:
    """Return whether an event log would give this name to its column of activities."""
    return normalize_name(name) in _FALLBACK_NAMES["observation"].split()


def has_event_log_names(names: Sequence[str], roles: ColumnRoles) -> bool:
    """Return whether the episodes or the observations are named as they are in an event log."""
    keys = [position for role in ("episode", "case", "worker") for position in roles.get(role, ())]
    activity = _find_fallback(names, roles["observation"], "observation")
    return bool(keys and (activity or _find_fallback(names, keys, "case")))


def has_only_step_columns(names: Sequence[str], roles: ColumnRoles) -> bool:
    """Return whether a row holds only a step, so that an empty row stands for a missing step."""
    num_used = sum(len(roles.get(role, ())) for role in ("observation", "action", "reward"))
    return num_used == sum(map(bool, names))


def find_variable_pairs(names: Sequence[str]) -> dict[int, int]:
    """Map the position of each column X to that of next_X or X_next, or to -1 if there are two."""
    positions_by_name: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions_by_name.setdefault(normalize_name(name), []).append(position)
    pairs = {}
    for position, name in enumerate(names):
        key = normalize_name(name)
        partners = positions_by_name.get(f"next{key}", []) + positions_by_name.get(f"{key}next", [])
        if name and partners:
            if len(partners) > 1:
                # Names such as x and X, or x_1 and x1, are told apart by their exact spelling.
                partners = [i for i in partners if names[i] in (f"next_{name}", f"{name}_next")]
            pairs[position] = partners[0] if len(partners) == 1 else -1
    return pairs


def needs_expansion(name: str, names: Sequence[str], options: ReadingOptions) -> bool:
    """Return whether a column of lists holds observations or variables, and so must be split."""
    if is_transition_table(names, options):
        pairs = find_variable_pairs(names)
        return names.index(name) in {*pairs, *pairs.values()}
    if options.observation is None:
        return infer_role(name) in ("observation", "next_observation")
    requested = f"{options.observation},{options.next_observation}".split(",")
    prefixes = normalize_name(name), normalize_name(name).removeprefix("next")
    return any(normalize_name(column).startswith(prefixes) for column in requested)


def assign_roles(
    names: Sequence[str], options: ReadingOptions, parts: Mapping[str, list[str]] | None = None
) -> ColumnRoles:
    """Decide which columns hold what: first by the options, then by standard and fallback names.

    Args:
        names: The names of the columns or arrays.
        options: The reading options.
        parts: The columns that each column of lists or records was split into.

    Returns:
        The positions of the columns of each role that has any. The observation always has some.

    Raises:
        InputError: If no column holds the observation, or the names are ambiguous.
    """
    roles = match_roles(names, options, parts or {})
    if not roles["observation"]:
        raise InputError(_explain_missing_observation(names))
    _pair_observations(names, roles, options)
    return {role: positions for role, positions in roles.items() if positions}


def match_roles(
    names: Sequence[str], options: ReadingOptions, parts: Mapping[str, list[str]]
) -> ColumnRoles:
    """Return the columns that the options or their names give to each role. Any may have none."""
    roles = _assign_requested(names, options, parts)
    taken = {position for positions in roles.values() for position in positions}
    free = [position for position in range(len(names)) if position not in taken]
    activity, is_xes = _find_fallback(names, free, "observation"), XES_CASE_COLUMN in names
    if "terminated" in roles:
        roles["done"] = []
    if is_xes and activity:
        roles.setdefault("observation", activity)
    for role in _STANDARD_NAMES:
        if role not in roles:
            # An XES attribute is the log's own data, even if it is called "Action" or "Terminal".
            is_allowed = not is_xes or role in ("observation", "lifecycle")
            roles[role] = _find_standard_columns(names, free, role) if is_allowed else []
    if options.observation is None and not roles["observation"]:
        roles["observation"] = activity
    if options.episode is None and not roles["episode"]:
        roles["case"] = _find_fallback(names, free, "case")
    if options.action is None and not roles["action"] and not is_xes:
        roles["action"] = _find_action_parts(names, free, parts)
    if options.observation is None and roles.get("case") and not roles["action"]:
        _check_output_is_unambiguous(names, roles["observation"], activity)
    roles.setdefault("time", _find_fallback(names, free, "time"))
    return roles


def _assign_requested(
    names: Sequence[str], options: ReadingOptions, parts: Mapping[str, list[str]]
) -> ColumnRoles:
    """Return the columns that the options name. A role that is set to "none" gets an empty list."""
    roles: ColumnRoles = {}
    for role in (*_STANDARD_NAMES, "time"):
        value = getattr(options, role, None)
        if value == NO_COLUMN:
            roles[role] = []
        elif value is not None:
            is_list = role in _MULTI_COLUMN_ROLES and value not in names
            requested = value.split(",") if is_list else [value]
            columns = [part for name in requested for part in parts.get(name.strip(), [name])]
            roles[role] = [find_column(names, column) for column in columns]
    for role, positions in roles.items():
        if role != "true_state" and set(positions) & set(roles.get("true_state", ())):
            raise InputError(
                f"The column {names[roles['true_state'][0]]!r} is the true state, which is kept "
                f"from the learner, so it cannot also be the {role.replace('_', ' ')}."
            )
    return roles


def _explain_missing_observation(names: Sequence[str]) -> str:
    if find_variable_pairs(names):
        return (
            f"This looks like a transition table; the columns are {format_column_names(names)}. "
            "Name the column of environments with the option environment. If it is a log, name "
            "its observations with the option observation."
        )
    return (
        f"No column is called 'observation' or 'obs'; the columns are {format_column_names(names)}."
        " Name the right ones with the option observation. If the file has no header, set format "
        "to 'sequence'."
    )


def _find_action_parts(
    names: Sequence[str], candidates: Sequence[int], parts: Mapping[str, list[str]]
) -> list[int]:
    """Return the candidates that hold parts of the action, such as action_0 and action_1."""
    fields = {part for name in parts if infer_role(name) == "action" for part in parts[name]}
    return [
        i
        for i in candidates
        if names[i] in fields or re.fullmatch(r"actions?\d+", normalize_name(names[i]))
    ]


def _check_output_is_unambiguous(
    names: Sequence[str], observation: list[int], activity: list[int]
) -> None:
    """Refuse "Output" beside a column of activities, where it may be only an event's attribute."""
    if activity and [normalize_name(names[position]) for position in observation] == ["output"]:
        raise InputError(
            f"Two columns may hold the observation: {names[activity[0]]!r} and "
            f"{names[observation[0]]!r}. Name one with the option observation."
        )


def _find_fallback(names: Sequence[str], candidates: Iterable[int], role: str) -> list[int]:
    """Return the candidate with the role's most likely fallback name, as a list of one or none."""
    positions = {normalize_name(names[i]): i for i in reversed(list(candidates))}
    return [positions[name] for name in _FALLBACK_NAMES[role].split() if name in positions][:1]


def find_standard_column(names: Sequence[str], role: str) -> int | None:
    """Return the position of the column that has a standard name for a role, if there is one."""
    if role != "environment":
        return next(iter(_find_standard_columns(names, range(len(names)), role)), None)
    matches = [name for name in names if normalize_name(name) in _ENVIRONMENT_NAMES]
    return find_column(names, role if matches[1:] else matches[0]) if matches else None


def _find_standard_columns(names: Sequence[str], candidates: Sequence[int], role: str) -> list[int]:
    """Return the one candidate with a standard name for a role, or else those with its parts."""
    matches = [i for i in candidates if _ROLE_BY_NAME.get(normalize_name(names[i])) == role]
    exact = [i for i in matches if normalize_name(names[i]) == normalize_name(role)]
    if len(matches) > 1 and len(exact) != 1:
        raise InputError(
            f"Two columns may hold the {role.replace('_', ' ')}: "
            f"{format_column_names([names[i] for i in matches])}. Rename one, or name the right "
            "one in the options."
        )
    return exact or matches or [i for i in candidates if infer_role(names[i]) == role]


def _pair_observations(names: Sequence[str], roles: ColumnRoles, options: ReadingOptions) -> None:
    """Match each part of the observation with its next value, and update ``roles`` in place.

    The parts are sorted by name, so that the order of a file's columns does not matter.
    """
    current, following = roles["observation"], roles["next_observation"]
    parts = [extract_part_name(names[position]) for position in current]
    if options.next_observation is None and XES_CASE_COLUMN not in names:
        by_name = {normalize_name(name): position for position, name in enumerate(names)}
        by_part = {extract_part_name(names[position]): position for position in following}
        partners = [
            by_name.get("next" + normalize_name(names[position]), by_part.get(part))
            for position, part in zip(current, parts, strict=True)
        ]
        other_roles = [infer_role(name) for i, name in enumerate(names) if i not in current]
        if None not in partners:
            following = [position for position in partners if position is not None]
        elif options.observation and "observation" in other_roles:
            # The next observations belong to an observation that the user has left out.
            following = []
        elif len(current) > 1 and following:
            name = names[current[partners.index(None)]]
            raise InputError(f"The column {name!r} has no partner among the next observations.")
    if following and len(following) != len(current):
        raise InputError(
            f"The observation has {len(current)} columns, but the next one has {len(following)}."
        )
    if len(set(parts)) < len(parts):
        raise InputError(f"The observation's parts repeat a name: {format_column_names(parts)}.")
    order = sorted(range(len(parts)), key=lambda i: (len(parts[i]), parts[i]))
    roles["observation"] = [current[i] for i in order]
    roles["next_observation"] = [following[i] for i in order] if following else []


def find_column(names: Sequence[str], wanted: str) -> int:
    """Return the position of a column. Case and punctuation count only where they break a tie."""
    exact = [i for i, name in enumerate(names) if name == wanted.strip()]
    similar = [i for i, name in enumerate(names) if normalize_name(name) == normalize_name(wanted)]
    if len(matches := exact or similar) != 1:
        subject = "Two columns are" if matches else "No column is"
        raise InputError(
            f"{subject} called {wanted.strip()!r}; the columns are {format_column_names(names)}."
        )
    return matches[0]


def format_column_names(names: Sequence[str]) -> str:
    """List the first 20 names in quotes, for a message."""
    return ", ".join(repr(name[:40]) for name in names[:20]) + (" and more" if names[20:] else "")
