"""The experiments of Zhang et al., with the figures that they published."""

from unifilar._experiments.spec import ExperimentSpec, Published, Settings, Variant

_Figure = tuple[float, float]

# Table 1: a name, the method, its input, and the mean and standard error on layouts 1 and 2.
_TABLE_1: list[tuple[str, str, str, _Figure, _Figure]] = [
    ("Tabular, discrete state", "tabular", "discrete-state", (0.43, 0), (0.01, 0)),
    ("DQN, discrete state", "dqn", "discrete-state", (0.5, 0.005), (-0.17, 0.24)),
    ("DQN, continuous state", "dqn", "continuous-state", (0.5, 0), (0.3, 0)),
    ("Dijkstra, discrete state", "dijkstra", "discrete-state", (0.5, 0), (0.3, 0)),
    ("DQN, observation", "dqn", "observation", (-9.46, 0.06), (-9.48, 0.04)),
    ("DQN, history", "dqn", "history", (-0.91, 0.95), (0.23, 0.05)),
    ("DRQN, observation", "drqn", "observation", (-9.75, 0.07), (-5.63, 1.18)),
    ("Tabular, observation", "tabular", "observation", (-9.4, 0), (-9.11, 0)),
    ("Tabular, true state", "tabular", "true-state", (0.45, 0), (0.23, 0)),
    ("DQN, true state", "dqn", "true-state", (0.44, 0.01), (0.3, 0.003)),
    ("Dijkstra, true state", "dijkstra", "true-state", (0.5, 0), (0.3, 0)),
]
_RECONSTRUCTED = (
    "The paper's layouts and code are not public. These layouts have its optimal returns, 0.5 and "
    "0.3, and the agents are our own, so a gap from its figures may come from either."
)
_KEY_DOOR: Settings = {
    "environment": {"kind": "key-door"},
    "episodes": 1000,
    "evaluation": {"episodes": 100},
}

TABLE_1 = ExperimentSpec(
    name="Table 1: key-door gridworlds",
    note=_RECONSTRUCTED,
    base=_KEY_DOOR,
    variants=[
        Variant(
            name=f"{name}, layout {layout}",
            settings={"method": method, "input": takes, "environment.layout": layout},
            paper=Published(mean=figures[layout - 1][0], error=figures[layout - 1][1]),
        )
        for layout in (1, 2)
        for name, method, takes, *figures in _TABLE_1
    ],
)


def _discrete(discretiser: str, order: str) -> Variant:
    encoder: Settings = {"discretiser": discretiser, "order": order}
    return Variant(
        name=f"{discretiser.capitalize().replace('Vq-vae', 'VQ-VAE')}, {order}",
        settings={"input": "discrete-state", "encoder": encoder},
    )


# Figure 8 has the first three.
DISCRETISERS = ExperimentSpec(
    name="Figure 8: discretisers",
    note=_RECONSTRUCTED,
    base=_KEY_DOOR,
    variants=[
        Variant(name="Continuous state", settings={"input": "continuous-state"}),
        Variant(name="DRQN", settings={"method": "drqn"}),
        _discrete("ternary", "offline"),
        _discrete("ternary", "online"),
        _discrete("vq-vae", "offline"),
        _discrete("k-means", "offline"),
    ],
    grid={"environment.layout": [1, 2]},
)
