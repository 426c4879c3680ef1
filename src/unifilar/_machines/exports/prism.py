"""A machine in PRISM's modelling language."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal, localcontext

from unifilar._data import Transducer, actions_of, observations_of, rows_of


def prism(machine: Transducer) -> str:
    """An MDP, or a DTMC for a process without actions. PRISM has no negative rewards."""
    rows, count = rows_of(machine), len(machine.states)
    ended, before = count, count + 1
    actions = _identifiers(actions_of(machine), "do")
    labels = _identifiers(observations_of(machine), "saw")
    codes = {None: 0} | {name: code for code, name in enumerate(labels, 1)}

    def choice(outcomes: Iterable[tuple[float, int, str | None]]) -> str:
        listed = [outcome for outcome in outcomes if outcome[0]]
        shares = _summing_to_one([chance for chance, _, _ in listed])
        return " + ".join(
            f"{share}:(state'={state})&(seen'={codes[seen]})"
            for share, (_, state, seen) in zip(shares, listed, strict=True)
        )

    opening = choice((s.probability, s.state, s.observation) for s in machine.start)
    commands = [f"  [] state={before} -> {opening};"]
    payments: dict[str, list[str]] = {"gain": [], "cost": []}
    for (source, action), row in rows.items():
        guard = f"  [{'' if action is None else actions[action]}] state={source}"
        outcomes = (
            (t.probability, ended if t.target is None else t.target, t.observation) for t in row
        )
        commands.append(f"{guard} -> {choice(outcomes)};")
        for name, sign in (("gain", 1), ("cost", -1)):
            if amount := sum(t.probability * max(sign * t.reward, 0) for t in row):
                payments[name].append(f"{guard} : {amount!r};")
    stuck = sorted({*range(count + 1)} - {source for source, _ in rows})
    commands += [f"  [] state={state} -> true;" for state in stuck]
    lines = [
        f"// state is the machine's, {ended} after an ending, or {before} before the first step,",
        "// which only draws the start. A step's reward is its gain less its cost.",
        *(f"// {name} is {json.dumps(text)}" for text, name in [*actions.items(), *labels.items()]),
        "mdp" if actions else "dtmc",
        "module machine",
        f"  state : [0..{before}] init {before};",
        f"  seen : [0..{max(len(labels), 1)}] init 0;",
        *commands,
        "endmodule",
        f'label "ended" = state={ended};',
        *(f'label "{name}" = seen={codes[text]};' for text, name in labels.items()),
    ]
    for name, paid in payments.items():
        lines += [f'rewards "{name}"', *(paid or ["  true : 0;"]), "endrewards"]
    return "\n".join(lines) + "\n"


def _summing_to_one(chances: list[float]) -> list[str]:
    """Storm adds decimals exactly, so the largest takes up the others' rounding."""
    total = sum(chances)
    shares = [Decimal(f"{chance / total:.15g}") for chance in chances]
    with localcontext(prec=400):
        shares[shares.index(max(shares))] += 1 - sum(shares)
    return [f"{share:f}" for share in shares]


def _identifiers(labels: Iterable[str | None], prefix: str) -> dict[str, str]:
    """A label that is no identifier gets a number, which no other name can begin with."""
    texts = [label for label in dict.fromkeys(labels) if label is not None]
    return {
        text: f"{prefix}_{text}" if re.fullmatch(r"\w+", text, re.ASCII) else f"{prefix}{number}"
        for number, text in enumerate(texts)
    }
