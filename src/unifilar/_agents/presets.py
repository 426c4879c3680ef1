"""Sections 5.4 and 5.5: runs that suit a CPU, and the paper's experiments at its own scale."""

from unifilar._agents.pixels.spec import PixelEvaluation, PixelMethod, PixelSpec
from unifilar._envs.atari import FlickeringAtari, Game
from unifilar._envs.curtain import Curtain
from unifilar._envs.doom import DoomTMaze
from unifilar._experiments.spec import ExperimentSpec, Published, Settings, Variant

_METHODS: dict[PixelMethod, str] = {
    "causal-rainbow": "Causal-state Rainbow",
    "rainbow-drqn": "Rainbow DRQN",
    "dvrl": "DVRL",
}
# Table 2: each game's name, and its mean score for each method above.
_TABLE_2: dict[Game, tuple[str, int, int, int]] = {
    "air-raid": ("Air Raid", 950, 518, 748),
    "asteroids": ("Asteroids", 1129, 929, 349),
    "bowling": ("Bowling", 34, 29, 23),
    "boxing": ("Boxing", 4, 0, 16),
    "centipede": ("Centipede", 4586, 3127, 1157),
    "gopher": ("Gopher", 783, 620, 255),
    "ice-hockey": ("Ice Hockey", -3, -5, -11),
    "ms-pacman": ("Ms. Pac-Man", 671, 849, 181),
    "pong": ("Pong", -2, -7, -20),
    "space-invaders": ("Space Invaders", 354, 381, 68),
}
# As Mnih et al. (2013) test. Some games wait for ever if their button is never pressed.
_ATARI_EPSILON = 0.05
_LARGE: Settings = {
    "copies": 16,
    "network": {"convolutions": "nature", "hidden": 256},
    "rainbow": {
        "batch": 32,
        "length": 24,
        "burn_in": 8,
        "n_steps": 3,
        "updates_a_target": 500,
        "learning_rate": 0.0002,
    },
    "dvrl": {"latent": 256, "length": 25, "learning_rate": 0.0002},
}
_OUR_OWN = "The paper's code and settings are not public, so the agents are our own. "

PIXEL_PRESETS: dict[str, PixelSpec | ExperimentSpec] = {
    "doom-t-maze": PixelSpec(name="Doom T-maze", environment=DoomTMaze()),
    "flickering-curtain": PixelSpec(name="Flickering curtain", environment=Curtain(), steps=30_000),
    **{
        f"flickering-{game}": PixelSpec(
            name=f"Flickering {name}",
            environment=FlickeringAtari(game=game),
            steps=350_000,
            evaluation=PixelEvaluation(
                episodes=10, curve_episodes=2, recorded=1, epsilon=_ATARI_EPSILON
            ),
        )
        for game, (name, *_) in _TABLE_2.items()
    },
    "figure-6": ExperimentSpec(
        name="Figure 6: Doom T-maze",
        note=_OUR_OWN + "So is the map. The paper plots reward a step, where this plots return.",
        seeds=100,
        steps=500_000,
        base={"environment": {"kind": "doom-t-maze", "height": 60}, **_LARGE},
        variants=[Variant(name=name, settings={"method": x}) for x, name in _METHODS.items()],
    ),
    "table-2": ExperimentSpec(
        name="Table 2: flickering Atari",
        note=_OUR_OWN + "It gives 95% intervals, not standard errors, so only its means are shown.",
        steps=2_500_000,
        base={
            "environment": {"kind": "flickering-atari"},
            "evaluation": {"episodes": 30, "curve_episodes": 5, "epsilon": _ATARI_EPSILON},
            **_LARGE,
        },
        variants=[
            Variant(
                name=f"{label}, {name}",
                settings={"method": method, "environment.game": game},
                paper=Published(mean=score),
            )
            for game, (name, *scores) in _TABLE_2.items()
            for (method, label), score in zip(_METHODS.items(), scores, strict=True)
        ],
    ),
}
