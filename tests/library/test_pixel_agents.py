"""Whole runs on pixels, in this process."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count
from typing import get_args

import numpy as np
import pytest
import torch
from PIL import Image
from pydantic import ValidationError

import unifilar
import unifilar._agents.pixels.run as pixel_run
from live import QUICK_PIXELS
from unifilar import InputError
from unifilar._agents.common.loop import train
from unifilar._agents.pixels.playing import screens
from unifilar._agents.pixels.registry import PIXEL_LEARNERS
from unifilar._agents.pixels.spec import PixelMethod
from unifilar._core.events import Checkpointed
from unifilar._envs.atari import Game
from unifilar._experiments.spec import ExperimentSpec
from unifilar._networks.devices import computing_on
from unifilar._runs.folders import files_of, save_files
from unifilar._runs.registry import parse_run, preset

METHODS = get_args(PixelMethod)


def spec_of(**changes):
    return parse_run(QUICK_PIXELS | changes)


def files(spec, checkpoints=None):
    return files_of(pixel_run.run(spec, "cpu", checkpoints), spec, lambda *_: None)


def filled(spec, copies, threads=None):
    """A run whose learner has seen a hundred rounds of play."""
    training = pixel_run.begin(spec, copies, "cpu", threads)
    for _ in range(100):
        training.arena.step(training.learner)
    return training


@pytest.fixture
def hurried(monkeypatch):
    """Each look at the clock finds a hundredth of a second gone."""
    ticks = count()
    monkeypatch.setattr(pixel_run, "monotonic", lambda: next(ticks) / 100)


@pytest.fixture(scope="module")
def causal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("causal")
    save_files(files(learning("causal-rainbow")), folder, "pixel-agent")
    return folder


def learning(method):
    return spec_of(
        method=method,
        steps=LEARNING_STEPS[method],
        network={"hidden": 32},
        rainbow={"learning_rate": 0.005, "updates_a_target": 10},
        dvrl={"particles": 2, "latent": 4, "learning_rate": 0.005},
        copies=8,
        evaluation={"episodes": 200, "every": 100_000},
    )


LEARNING_STEPS = {"causal-rainbow": 20_000, "rainbow-drqn": 8_000, "dvrl": 12_000}


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_each_agent_beats_any_policy_without_memory(method, causal, tmp_path):
    if method != "causal-rainbow":
        save_files(files(learning(method)), tmp_path, "pixel-agent")
    agent = unifilar.Agent.load(causal if method == "causal-rainbow" else tmp_path)
    assert agent.result["mean_return"] == agent.result["pixels"]["success"] > 0.45
    assert np.mean(agent.evaluate()) == pytest.approx(agent.result["mean_return"])
    assert np.mean(agent.evaluate(seed=9)) > 0.45
    with pytest.raises(InputError, match="only in the environment of its spec"):
        agent.evaluate("gym:FrozenLake-v1")


@pytest.mark.slow
def test_the_film_shows_each_prediction_beside_the_frame_that_it_was_for(causal):
    def tiles(sheet):
        image = np.asarray(Image.open(causal / sheet["file"]), float)[..., 0]
        return np.array(np.hsplit(image, sheet["columns"]))

    study = json.loads((causal / "study.json").read_bytes())
    assert len(study["films"]) == 3
    for film in study["films"]:
        real, seen, predicted = (tiles(film[view]) for view in ("real", "seen", "predicted"))
        assert np.array_equal(seen, real * ~np.array(film["blank"])[:, None, None])
        # The ball comes out below the curtain at the last step, and at no other.
        assert predicted[:, 14:].sum(axis=(1, 2)).argmax() == 7
    assert set(study["state_map"]["cues"]) == {f"lane {n}" for n in (1, 2, 3, 4)}


@pytest.mark.slow
def test_a_discretised_agent_gives_a_machine_that_says_it_is_approximate(causal):
    with pytest.warns(UserWarning, match="."):
        learned = unifilar.learn(causal / "agent.safetensors", steps=1_000)
    assert learned.result["verdict"]["warnings"][0]["code"] == "approximate"
    assert learned.result["data"]["steps"] == 1_000
    paid = {step.action for step in learned.machine.transitions if step.reward == 1}
    assert paid == {f"lane {n}" for n in (1, 2, 3, 4)}


RESUMED = {
    # Its replay turns over, so that some pieces of the checkpoint are dropped.
    "causal-rainbow": {"steps": 1_400, "rainbow": QUICK_PIXELS["rainbow"] | {"replay": 1_000}},
    "rainbow-drqn": {"environment": {"kind": "flickering-atari"}, "max_steps": 70},
    "dvrl": {"environment": {"kind": "doom-t-maze"}, "max_steps": 30},
}


@pytest.mark.parametrize("method", METHODS)
def test_a_run_that_is_stopped_again_and_again_ends_as_if_it_never_was(method, hurried, tmp_path):
    spec, stops = spec_of(method=method, checkpoint_seconds=1, **RESUMED[method]), 0
    while stops < 3 or (method == "causal-rainbow" and stops < 12):
        events = pixel_run.run(spec, "cpu", tmp_path)
        saved = next(event for event in events if isinstance(event, Checkpointed))
        events.close()
        assert sorted(saved.files) == sorted(path.name for path in tmp_path.iterdir())
        stops += 1
    assert (method == "causal-rainbow") != any("frames-0-" in name for name in saved.files)
    assert files(spec, tmp_path) == files(spec)


def test_a_checkpoint_of_another_run_or_a_damaged_one_is_refused_and_kept(hurried, tmp_path):
    events = pixel_run.run(spec_of(checkpoint_seconds=1), "cpu", tmp_path)
    piece, head = next(event for event in events if isinstance(event, Checkpointed)).files
    events.close()
    with pytest.raises(InputError, match="differs in seed, steps"):
        files(spec_of(seed=1, steps=500, name="Renamed"), tmp_path)
    for name in (piece, head):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
        with pytest.raises(InputError, match="damaged"):
            files(spec_of(), tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
@pytest.mark.parametrize("game", get_args(Game))
def test_every_game_trains_evaluates_and_is_filmed(game):
    environment = preset(f"flickering-{game}").environment
    left = files(spec_of(environment=environment.model_dump(), steps=40, max_steps=30))
    result = json.loads(left["result.json"])
    assert (result["steps"], result["pixels"]["cut_off"]) == (40, 2)
    assert result["pixels"]["preprocessing"].items() >= {"game": game, "blank": 0.5}.items()
    assert b"frame_loss" in left["metrics.csv"]
    sheet = json.loads(left["study.json"])["films"][0]["real"]
    assert Image.open(io.BytesIO(left[sheet["file"]])).size == (25 * 160, 2 * sheet["height"])


@pytest.mark.parametrize(
    ("method", "q_gradient", "reaches"),
    [
        ("causal-rainbow", False, False),
        ("causal-rainbow", True, True),
        ("rainbow-drqn", False, True),
    ],
)
def test_whether_q_trains_the_states(method, q_gradient, reaches):
    spec = spec_of(method=method, rainbow={"q_gradient": q_gradient})
    with screens(spec, 2) as copies:
        training = filled(spec, copies)
    training.learner.losses(*batch_of(training))[0]["q_loss"].backward()
    assert (training.learner.network["gru"].weight_hh_l0.grad is not None) == reaches


def batch_of(training):
    replay = training.replay
    positions = replay.sample(3, 0, 4, np.random.default_rng(0))
    learned, memory = positions[1:] > 0, replay.memories[positions[0]].astype(np.float32)
    batch = replay.clip(positions), memory, learned
    return batch if training.learner.spec.method == "dvrl" else (*batch, np.ones(learned.sum()))


@pytest.mark.parametrize("method", METHODS)
def test_every_tensor_goes_to_the_learners_device(method, monkeypatch):
    """The meta device computes nothing, but refuses a tensor that was left on the CPU."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    spec = spec_of(method=method)
    with screens(spec, 2) as copies:
        training = filled(spec, copies)
    learner = PIXEL_LEARNERS[method](spec, copies[0].shape, 4, 0, "cpu")
    learner.network.to("meta")
    learner.device = torch.device("meta")
    clip, memory, *rest = batch_of(training)
    losses = learner.losses(clip, memory, *rest)
    sum((losses if method == "dvrl" else losses[0]).values()).backward()
    trained = [one for one in learner.network.parameters() if one.requires_grad]
    assert {one.grad.device.type for one in trained} == {"meta"}
    step = training.replay.clip(clip.positions[:1])
    thought = learner.think(step, memory, learner.rng, exploring=True)
    assert {part.device.type for part in thought} == {"meta"}


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_the_large_network_trains_in_mixed_precision(method):
    network = {"convolutions": "nature", "hidden": 16, "precision": "mixed"}
    doom = {"kind": "doom-t-maze", "height": 60}
    left = files(spec_of(method=method, network=network, environment=doom, steps=30, max_steps=8))
    assert json.loads(left["result.json"])["pixels"]["precision"] == "bfloat16"
    assert b"_loss" in left["metrics.csv"]


def test_updates_go_on_while_the_environments_step():
    spec, lags = spec_of(), []
    with screens(spec, 2) as copies, ThreadPoolExecutor(2) as threads:
        training = pixel_run.begin(spec, copies, "cpu", threads)
        learner, learn = training.learner, training.learner.learn

        def watched(replay, pace):
            lags.append(training.arena.steps - replay.steps)
            return learn(replay, pace)

        learner.learn = watched
        *_, losses = train(learner, training.arena, learner.schedule, 10)
    assert (lags, training.replay.steps, "q_loss" in losses) == ([2] * 10, spec.steps, True)


@pytest.mark.parametrize(
    "greed",
    [lambda: torch.empty(2**60, dtype=torch.uint8), lambda: np.empty(2**60, np.uint8)],
    ids=["torch", "numpy"],
)
def test_running_out_of_memory_gives_advice(greed):
    with pytest.raises(InputError, match="out of memory on cpu"), computing_on("cpu"):
        greed()


def test_a_gpus_lack_of_memory_gives_advice_and_other_faults_pass():
    with pytest.raises(InputError, match="Lower the batch"), computing_on("cpu"):
        raise torch.OutOfMemoryError
    with pytest.raises(RuntimeError, match="size"), computing_on("cpu"):
        torch.ones(2) + torch.ones(3)


def test_what_cannot_run_here_is_refused_at_once():
    with pytest.raises(InputError, match="asks for a GPU"):
        files(spec_of(gpu=True))
    doom = {"kind": "doom-t-maze", "height": 120}
    with pytest.raises(InputError, match=r"needs 768\.0 GB"):
        files(spec_of(environment=doom, steps=10**7, rainbow={"replay": 10**7}, evaluation={}))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"method": "dqn"}, "causal-rainbow"),
        ({"environment": {"kind": "key-door"}, "method": "dvrl"}, "doom-t-maze"),
        ({"network": {"convolutions": "nature"}}, "at least 60"),
        ({"dvrl": {"rollout": 11}}, "at least the rollout"),
        ({"rainbow": {"batch": 512, "length": 200}}, "the limit is 100,000"),
        ({"steps": 10**6, "evaluation": {"every": 100}}, "raise evaluation.every"),
    ],
)
def test_bad_specs(changes, complaint):
    with pytest.raises(ValidationError, match=complaint):
        spec_of(**changes)


@pytest.mark.parametrize(("name", "runs"), [("figure-6", 3 * 100), ("table-2", 30 * 10)])
def test_steps_sets_the_length_of_the_papers_experiments(name, runs):
    short = ExperimentSpec.model_validate(preset(name).model_dump() | {"steps": 123})
    assert len(short.arms()) * len(short.seed_list) == runs
    assert {(arm.spec.method, arm.spec.steps) for arm in short.arms()} == {
        (x, 123) for x in METHODS
    }
