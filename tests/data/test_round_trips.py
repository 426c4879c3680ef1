"""Known episodes, written in every layout, order and format, are read back and labelled alike."""

import random
from collections import Counter
from datetime import UTC, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logs
from logs import END, FORMATS, episodes_in, recorded_from
from samples import machine_of
from unifilar import Machine
from unifilar._data.episodes import Letter, opening

LAYOUTS = ["after", "paired", "before", "closed", "autoreset", "paired autoreset", "rlds"]
SPELLINGS = {
    "iso": lambda t: t.isoformat(),
    "zones": lambda t: (
        t.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=t.second % 5))).isoformat(" ")
    ),
    "european": lambda t: t.strftime("%d.%m.%Y %H:%M:%S"),
    "american": lambda t: t.strftime("%m/%d/%Y %I:%M:%S %p"),
    "words": lambda t: t.strftime("%a, %d %b %Y %H:%M:%S GMT"),
    "nanoseconds": lambda t: (
        f"2025-03-20T08:00:00.{(t - logs.MORNING) // timedelta(seconds=1):09}Z"
    ),
    "seconds": lambda t: (t - logs.MORNING).total_seconds() + 1.7e9,
}
ORDERS = {
    "as written": lambda rows, rng: rows,
    "newest first": lambda rows, rng: rows[::-1],
    "shuffled": lambda rows, rng: rng.sample(rows, len(rows)),
}
STEPS = [(s, "left", f"c{max(0, s - 1)}", 0, max(0, s - 1), 1) for s in range(4)]
STEPS += [(s, "right", f"c{s + 1}", s == 3, None if s == 3 else s + 1, 1) for s in range(4)]
CORRIDOR = machine_of(*STEPS)
CLAIMS = Machine.model_validate(
    machine_of(
        *((0, None, "register", 0, 1, 1), (1, None, "check", 0, 2, 1)),
        *((2, None, "ask again", 0, 1, 0.5), (2, None, "pay", 0, 3, 0.25)),
        *(
            (2, None, "reject", 0, 3, 0.25),
            (3, None, "close", 0, 4, 1),
            (4, None, None, 0, None, 1),
        ),
    ).model_dump()
    | {"complete_episodes": True}
)
WAYS = {
    "seed": st.integers(0, 1_000),
    "spelling": st.sampled_from(list(SPELLINGS)),
    "order": st.sampled_from(list(ORDERS)),
    "saved_as": st.sampled_from(list(FORMATS)),
}


def dated(rows, spelling, order, rng):
    times = map(SPELLINGS[spelling], logs.moments(len(rows), rng))
    return ORDERS[order]([row | {"timestamp": t} for row, t in zip(rows, times, strict=True)], rng)


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=6)
@given(marks=st.sampled_from(["flags", "episode", "worker", "worker and episode"]), **WAYS)
def test_episodes_with_actions(layout, marks, seed, spelling, order, saved_as):
    rng, episodes, streams = random.Random(seed), logs.corridor(24, seed), [[], [], []]
    for number, letters in enumerate(episodes):
        worker = number % 3 * ("worker" in marks)
        keys = {"worker": worker} if "worker" in marks else {}
        keys |= {"episode": number // 3 if keys else number} if "episode" in marks else {}
        streams[worker] += [keys | row for row in logs.laid_out(letters, layout)]
    rows = dated(logs.interleaved(streams, rng), spelling, order, rng)
    saved = FORMATS[saved_as](rows)

    recorded = recorded_from(saved)
    if layout == "before":
        episodes = [[*one[:-1], one[-1]._replace(observation=None)] for one in episodes]
    assert Counter(map(tuple, episodes_in(recorded))) == Counter(map(tuple, episodes))
    assert not recorded.remarks.warnings

    labels = CORRIDOR.label(saved)
    cells = [int(row.get("next_obs", row["obs"])[1]) for row in rows]
    resets = [layout == "paired autoreset" and row["obs"] == "c4" for row in rows]
    states = [
        None if cell == 4 or reset else cell for cell, reset in zip(cells, resets, strict=True)
    ]
    assert labels["state"].to_list() == states
    assert labels["action"].to_list() == [row["action"] for row in rows]
    assert labels["flag"].null_count() == len(rows)


@settings(max_examples=20)
@given(
    names=st.sampled_from(
        [("case_id", "observation"), ("Case ID", "Activity"), ("case:concept:name", "concept:name")]
    ),
    **WAYS,
)
def test_event_logs(names, seed, spelling, order, saved_as):
    rng, cases = random.Random(seed), logs.claims(12, seed)
    streams = [
        [dict(zip(names, (f"A{n}", x), strict=True)) for x in c] for n, c in enumerate(cases)
    ]
    rows = dated(logs.interleaved(streams, rng), spelling, order, rng)
    saved = FORMATS[saved_as](rows)

    recorded = recorded_from(saved)
    assert dict(zip(recorded.episodes, episodes_in(recorded), strict=True)) == {
        f"A{n}": [opening(None), *(Letter(None, x) for x in case), END]
        for n, case in enumerate(cases)
    }
    after = {"register": 1, "ask again": 1, "check": 2, "pay": 3, "reject": 3, "close": 4}
    labels = CLAIMS.label(saved)
    assert labels["state"].to_list() == [after[row[names[1]]] for row in rows]
    assert labels["episode"].to_list() == [row[names[0]] for row in rows]
    assert labels["surprise"].sum() == pytest.approx(CLAIMS.label(cases)["surprise"].sum())
    if spelling != "seconds":
        assert labels["time"].to_list() == [row["timestamp"] for row in rows]
