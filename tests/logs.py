"""Small systems whose logs are known, and ways to save those logs."""

import gzip
import io
import json
import random
from datetime import datetime, timedelta
from xml.sax.saxutils import quoteattr

import openpyxl
import pandas as pd
import polars as pl

from unifilar._core.files import File
from unifilar._data.episodes import Episodes, Letter, opening
from unifilar._data.readers.objects import read_object
from unifilar._data.readers.options import Reading

END = Letter(None, None, ends=True)
MORNING = datetime(2025, 3, 20, 8)


def recorded_from(data, **options):
    """A string is the text of a CSV file."""
    source = File("log.csv", data.encode()) if isinstance(data, str) else data
    return read_object(source, Reading(**options))


def read_for_a_model(data, **options):
    return read_object(data, Reading(**options).lenient())


def read_log(data, inputs=None, **options):
    recorded = read_object(data, Reading(**options), inputs)
    return Episodes.of(recorded.letters, recording=recorded.recording)


def episodes_in(recorded):
    episodes = []
    for letter in recorded.letters:
        episodes += [[]] * (letter.opens and not letter.resumes)
        episodes[-1] = [*episodes[-1], letter]
    return episodes


def spelled(data, **options):
    """Observations, with | between episodes, ? for a gap, and . for a silent end."""
    marks = {opening(None): "|", END: "."}
    letters = recorded_from(data, **options).letters
    return " ".join(marks.get(x) or "?" * x.resumes + (x.observation or "") for x in letters)[2:]


def said(data, **options):
    remarks = recorded_from(data, **options).remarks
    return " ".join(remarks.notes), " ".join(remarks.warnings)


def cycle(steps, seed=0):
    """Idle, then load, then run, which stays or returns to idle."""
    rng, symbols = random.Random(seed), ["idle"]
    while len(symbols) < steps:
        onward = {"idle": "load", "load": "run", "run": rng.choice(["run", "idle"])}
        symbols.append(onward[symbols[-1]])
    return symbols


def claims(count, seed=0):
    rng = random.Random(seed)
    return [
        [
            *("register", "check"),
            *["ask again", "check"] * int(rng.expovariate(1)),
            *(rng.choice(["pay", "reject"]), "close"),
        ]
        for _ in range(count)
    ]


def corridor(count, seed=0, length=4):
    """Episodes as letters. Leaving the last cell pays 1, and ends."""
    rng, episodes = random.Random(seed), []
    for _ in range(count):
        cell, letters = 0, [opening("c0")]
        while cell < length:
            action = rng.choice(["left", "right", "right"])
            cell = max(0, cell + (1 if action == "right" else -1))
            letters.append(Letter(action, f"c{cell}", float(cell == length), cell == length))
        episodes.append(letters)
    return episodes


def laid_out(letters, layout):
    """The rows of one episode."""
    first, *steps = letters
    seen = [x.observation for x in letters]
    acts = [{"action": x.action, "reward": x.reward, "done": x.ends} for x in steps]
    before = [{"obs": obs, **act} for obs, act in zip(seen, acts, strict=False)]
    paired = [row | {"next_obs": obs} for row, obs in zip(before, seen[1:], strict=True)]
    blank, idle = dict.fromkeys(acts[0]), {"action": "left", "reward": 0.0, "done": False}
    marks = [{"is_first": n == 0, "is_last": n == len(steps)} for n in range(len(letters))]
    return {
        "after": [{"obs": obs, **act} for obs, act in zip(seen, [blank, *acts], strict=True)],
        "paired": paired,
        "before": before,
        "closed": [*before, {"obs": seen[-1], **blank}],
        "autoreset": [*before, {"obs": seen[-1], **idle}],
        "paired autoreset": [*paired, {"obs": seen[-1], **idle, "next_obs": first.observation}],
        "rlds": [
            row | mark | {"done": mark["is_last"]}
            for row, mark in zip([*before, {"obs": seen[-1], **idle}], marks, strict=True)
        ],
    }[layout]


def interleaved(streams, rng):
    turns = [number for number, rows in enumerate(streams) for _ in rows]
    rng.shuffle(turns)
    streams = [iter(rows) for rows in streams]
    return [next(streams[turn]) for turn in turns]


def moments(count, rng):
    """At uneven intervals, over several days."""
    now = MORNING
    return [now := now + timedelta(seconds=rng.randrange(1, 9_000)) for _ in range(count)]


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return File("log.xlsx", content.getvalue())


def _parquet(rows):
    pl.DataFrame(rows).write_parquet(content := io.BytesIO())
    return File("log.parquet", content.getvalue())


def _csv(rows):
    return pd.DataFrame(rows).to_csv(index=False).encode()


# From a list of dicts.
FORMATS = {
    "csv": lambda rows: File("log.csv", _csv(rows)),
    "quoted": lambda rows: File(
        "log.txt", pl.DataFrame(rows).write_csv(separator=";", quote_style="non_numeric").encode()
    ),
    "gzip": lambda rows: File("log.csv.gz", gzip.compress(_csv(rows))),
    "json lines": lambda rows: File("log.jsonl", "\n".join(map(json.dumps, rows)).encode()),
    "json": lambda rows: File("log.json", json.dumps(rows, indent=1).encode()),
    "excel": lambda rows: workbook(
        {"log": [list(rows[0]), *([row[k] for k in rows[0]] for row in rows)]}
    ),
    "parquet": _parquet,
    "pandas": pd.DataFrame,
    "lazy": pl.LazyFrame,
    "dicts": list,
}


def xes(cases):
    """From each case's name to its events, which are dicts of attributes."""

    def attributes(pairs):
        return "".join(
            f"<string key={quoteattr(k)} value={quoteattr(v)}/>" for k, v in pairs.items()
        )

    traces = (
        f"<trace>{attributes({'concept:name': name})}"
        + "".join(f"<event>{attributes(event)}</event>" for event in events)
        + "</trace>"
        for name, events in cases.items()
    )
    head = '<?xml version="1.0"?><log xes.version="1.0" xmlns="http://www.xes-standard.org/">'
    return File("log.xes", f"{head}{''.join(traces)}</log>".encode())
