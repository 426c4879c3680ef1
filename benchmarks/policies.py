"""Print what the recommended policy earns after 500,000 steps, beside a plan on the true model."""

from benchmarks.trials import parse_options, print_header, print_row, run_trials, select

KEY_DOOR = "key-door 2, walls, slip 0.1"
# Each row has its number of seeds.
ROWS = {
    "rock_sample_5_4.v2": 3,
    "Hallway": 3,
    KEY_DOOR: 3,
    "TagAvoid": 1,
    "shopping_3": 1,
    "heavenhell": 1,
}


def main() -> None:
    options = parse_options("policies", __doc__)
    names = select(ROWS, options)
    trials = [("unifilar", name, seed) for name in names for seed in range(ROWS[name])]
    trials += [(rival, name, 0) for name in names for rival in ("true model", "random")]
    outcomes = run_trials("benchmarks.policies_trial", trials, options)
    print_header("Problem", "Unifilar", "True model", "Random", "States", "CPU s")
    for name in names:
        ours = [outcomes["unifilar", name, seed] for seed in range(ROWS[name])]
        rivals = [outcomes[rival, name, 0] for rival in ("true model", "random")]
        print_row(
            name,
            ", ".join(f"{trial['discounted']:.3g}" for trial in ours),
            *(f"{trial['discounted']:.3g} ± {trial['error']:.1g}" for trial in rivals),
            ", ".join(str(trial["states"]) for trial in ours),
            f"{max(trial['learning_seconds'] for trial in ours):.0f}",
        )


if __name__ == "__main__":
    main()
