"""Families of Block MDPs, and the representations learned in them."""

import warnings

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import unifilar
from live import QUICK_MISA
from meta_gpu import MetaGpu
from unifilar import BlockMDP, InputError
from unifilar._agents import Schedule, Trainer, make_replay
from unifilar._causal.misa import algorithm
from unifilar._causal.misa import metrics as scoring
from unifilar._causal.misa.algorithm import Misa
from unifilar._causal.misa.experience import (
    FamilyEnv,
    describe_task,
    gather_batch,
    list_transitions,
    make_env_batch,
    play_test_episodes,
)
from unifilar._causal.misa.penalties import irm_penalty
from unifilar._causal.misa.spec import MisaSettings
from unifilar._envs import Budget
from unifilar._envs.families.block_mdp import camera_angle
from unifilar._envs.families.tasks import Chase

QUICK = {"steps": 300, "updates": 4, "episodes": 20, "environments": 2, "device": "cpu"}


def run_misa(source, **settings):
    with warnings.catch_warnings(action="ignore"):
        return unifilar.misa(source, **settings)


def make_family(variation, count=2):
    return [FamilyEnv(BlockMDP(Chase().make(), variation, n), n) for n in range(count)]


def make_trainer(model, envs, steps, schedule, expert=None):
    env, budget = make_env_batch(envs, expert), Budget(steps, steps)
    return Trainer(model, env, make_replay(model, budget, env.max_steps), budget, schedule, 0)


def random_play(envs, steps=200):
    trainer = make_trainer(make_model("pooled", "model", envs), envs, steps, Schedule(0))
    list(trainer)
    return trainer.replay


def all_transitions(replay):
    return gather_batch(replay, list_transitions(replay), num_actions=4)


def make_model(method, goal, envs, seed=0, device="cpu"):
    return Misa(describe_task(envs, 0.9), MisaSettings(goal=goal), seed, device, method)


@pytest.mark.parametrize("variation", ["background", "viewpoint", "spurious"])
def test_a_family_shares_its_task_and_differs_in_its_observations(variation):
    first, second = (all_transitions(random_play([env], 50)) for env in make_family(variation))
    assert torch.equal(first.rewards, second.rewards)
    assert torch.equal(first.terminated, second.terminated)
    assert (first.next_observations != second.next_observations).flatten(1).any(dim=1).all()
    env = BlockMDP(Chase().make(), variation, 1)
    assert env.observation_space.contains(env.reset(seed=0)[0])


def test_spurious_variables_are_a_scaled_copy_and_the_index():
    plain = gymnasium.make("CartPole-v1").reset(seed=3)[0]
    *own, copy, index = BlockMDP(gymnasium.make("CartPole-v1"), "spurious", 3).reset(seed=3)[0]
    assert (own, index) == (plain.tolist(), 3)
    assert copy / 4 in plain


def test_a_background_keeps_the_foreground_and_the_last_two_frames_are_stacked():
    env = BlockMDP(Chase().make(), "background", 2, side=48)
    first, real = env.reset(seed=1)[0], env.render()
    foreground = (real != 128).any(axis=2)
    assert np.array_equal(first[foreground, 3:], real[foreground])
    assert (first[~foreground, 3:] != 128).any(axis=1).mean() > 0.99
    assert np.array_equal(env.step(0)[0][..., :3], first[..., 3:])


def test_no_two_viewpoints_are_the_same():
    angles = [camera_angle(index) for index in range(17)]
    assert angles[:7] == [0, 60, 30, 45, 15, 52.5, 22.5]
    assert len(set(angles)) == 17


@pytest.mark.parametrize(
    ("loss", "trained_parts"),
    [
        ("reward", {"encoder", "dynamics", "reward"}),
        ("dynamics", {"encoder", "dynamics"}),
        ("q", {"encoder", "head"}),
        ("private_dynamics", {"encoders", "moves"}),
        ("reconstruction", {"encoder", "dynamics", "encoders", "moves", "decoder"}),
        ("confusion", {"encoder", "classifier"}),
    ],
)
def test_each_of_misas_losses_trains_its_own_parts(loss, trained_parts):
    envs = make_family("spurious")
    model, replay = make_model("misa", "reinforcement", envs), random_play(envs)
    model.update(replay, 0)
    value = model._compute_losses(replay)[1][loss]
    model.parts.zero_grad()
    value.backward()
    with_gradients = [
        name for name, x in model.parts.named_parameters() if x.grad is not None and x.grad.any()
    ]
    assert {
        name.removeprefix("separation.").split(".")[0] for name in with_gradients
    } == trained_parts


def test_the_dqns_target_for_a_worse_action_is_lowered_by_part_of_its_gap():
    envs = make_family("spurious")
    model, batch = make_model("pooled", "reinforcement", envs), all_transitions(random_play(envs))
    # In every state, the online head prefers action 1, and the target's values are 0, 1, 2 and 3.
    model.head.forward = lambda x: torch.eye(4)[1].expand(len(x), 4)
    model._target.forward = lambda x: torch.arange(4.0).expand(len(x), 4)
    inputs = torch.cat([batch.observations, batch.next_observations])
    double_dqn = batch.rewards + algorithm.DISCOUNT * ~batch.terminated
    targets = model._q_targets(batch, batch.next_observations, inputs)
    torch.testing.assert_close(targets, double_dqn - 0.7 * (3 - batch.actions))


@pytest.mark.parametrize(
    ("method", "goal", "variation", "own_loss"),
    [
        ("misa", "reinforcement", "background", "confusion"),
        ("misa", "model", "spurious", "reconstruction"),
        ("irm", "reinforcement", "spurious", "irm"),
        ("irm", "imitation", "viewpoint", "irm"),
    ],
)
def test_acting_and_updating_repeat_the_same_operations_on_the_meta_device(
    method, goal, variation, own_loss, monkeypatch
):
    envs = make_family(variation)
    model = make_model(method, goal, envs, device="meta")
    # Calibration needs values, and precedes only the first update.
    model.updates = 1
    trainer = make_trainer(model, envs, 6, Schedule(0))
    with MetaGpu(monkeypatch) as gpu:
        list(trainer)
        gpu.copies.clear()
        # The adversary's weight and the learning rate change between these.
        for progress in (0.3, 0.35, 0.9):
            model.update(trainer.replay, progress)
    assert len(gpu.traces) == 1 + (goal == "reinforcement")
    assert all(calls[-1] == calls[-2] for calls in gpu.traces.values())
    assert own_loss in model._latest_losses
    assert not gpu.copies["to host"]


class Counting(gymnasium.Env):
    """Observes and rewards the time, in a reused buffer. An odd `length` ends in a truncation."""

    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(4)

    def __init__(self, length):
        self.length, self.time = length, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.time[0] = 0
        return self.time, {}

    def step(self, action):
        self.time += 1
        ends, is_odd = self.time[0] == self.length, self.length % 2 == 1
        return self.time, float(self.time[0]), ends and not is_odd, ends and is_odd, {}


@pytest.mark.parametrize("purpose", ["training", "evaluation"])
def test_a_transition_stays_within_its_episode_and_has_its_own_labels(purpose):
    envs, expert = [FamilyEnv(Counting(2), 0), FamilyEnv(Counting(3), 1)], lambda x: int(x[0])
    if purpose == "training":
        trainer = make_trainer(
            make_model("misa", "imitation", envs), envs, 400, Schedule(0), expert
        )
        list(trainer)
        data = all_transitions(trainer.replay)
        # Of the 30% of actions that are random, a quarter happen to be the expert's.
        agreement = (data.actions == data.expert_actions).float().mean()
        assert agreement == pytest.approx(0.775, abs=0.06)
    else:
        data = play_test_episodes(envs, 80, 0, lambda _, label, rng: 3 - label, expert)
        assert torch.equal(data.actions, 3 - data.expert_actions)
    times = data.next_observations[:, 0]
    assert len(times) == 400
    assert torch.equal(data.observations[:, 0], times - 1)
    assert torch.equal(data.rewards, times)
    assert torch.equal(data.expert_actions, times.long() - 1)
    assert torch.equal(data.done, times == data.environments + 2)
    assert torch.equal(data.terminated, data.done & (data.environments == 0))


def test_misas_latent_state_hides_the_environment_that_a_pooled_one_reveals():
    envs = make_family("spurious")
    replay = random_play(envs, 1_000)
    data = all_transitions(replay)

    def environment_distance(method, seed):
        model = make_model(method, "model", envs, seed)
        for update in range(300):
            model.update(replay, update / 300)
        one, other = (
            model.encode(data.observations[data.environments == n]).detach() for n in (0, 1)
        )
        return float((one.mean(0) - other.mean(0)).square().sum() / one.var(0).sum())

    hidden, pooled = (
        np.mean([environment_distance(x, seed) for seed in range(4)]) for x in ("misa", "pooled")
    )
    assert hidden < pooled / 3 > 0.1


def test_the_irm_penalty_is_each_environments_squared_gradient():
    ones, environments = torch.ones(6, 1, requires_grad=True), torch.tensor([0, 0, 0, 1, 1, 1])
    outputs, targets = torch.full((6, 1), 2.0), torch.tensor([2.0, 2, 2, 1, 1, 1])[:, None]
    # The gradient of (2w - y)² at w = 1 is 0 in one environment, and 4 in the other.
    assert irm_penalty((ones * outputs - targets).square().sum(), ones, environments, 2) == 8


def test_a_collapsed_encoder_predicts_itself_and_scores_no_better_than_a_constant():
    envs = make_family("spurious")
    model, replay = make_model("pooled", "model", envs[:1]), random_play(envs[:1], 600)
    model.update(replay, 0)
    data = all_transitions(replay)
    for weights in model.parts.parameters():
        weights.data.zero_()
    assert scoring.model_error(model, data, 0) == pytest.approx(1, abs=0.05)
    bound = scoring.model_bound(model, data, data, np.random.default_rng(0))
    assert dict(bound) == {"delta": 0, "lipschitz": 1, "wasserstein": 0, "bound": 0, "measured": 0}


class Signal(gymnasium.Env):
    """The right action is the sign of the first number. The second only names the environment."""

    observation_space = spaces.Box(-9, 9, (2,))
    action_space = spaces.Discrete(2, start=5)

    def __init__(self, number):
        self.number = number

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = self.np_random.choice([-1, 1])
        return np.array([self.sign, self.number], np.float32), {}

    def step(self, action):
        return (
            np.array([0, self.number], np.float32),
            float(action == 5 + (self.sign > 0)),
            True,
            False,
            {},
        )


@pytest.mark.parametrize(("goal", "best"), [("model", 0), ("imitation", 0), ("reinforcement", 1)])
def test_each_goal_is_learned_in_a_custom_family(goal, best):
    expert = (lambda observation: 5 + (observation[0] > 0)) if goal == "imitation" else None
    envs = [Signal(0), Signal(2), Signal(1)]
    result = run_misa(
        envs, goal=goal, expert=expert, steps=400, updates=150, baselines=False
    ).result
    assert result["methods"][0]["unseen"] == pytest.approx(best, abs=0.05)
    assert abs(result["trivial"] - best) > 0.3
    assert result["warnings"] == []


def test_a_run_is_reproducible_warns_if_it_learned_nothing_and_saves_its_encoder(tmp_path):
    with pytest.warns(UserWarning, match="(about as well as|worse than) a trivial baseline"):
        learned = unifilar.misa(Chase().make(), repeats=2, **QUICK)
    result = learned.result
    assert [one["method"] for one in result["methods"]] == [
        "misa",
        "one-environment",
        "pooled",
        "irm",
    ]
    assert all(one["unseen_error"] > 0 for one in result["methods"])
    assert run_misa({"kind": "chase"}, repeats=2, **QUICK).result == result
    learned.save(tmp_path / "encoder")
    frame = BlockMDP(Chase().make(), "background", 7).reset(seed=0)[0]
    codes = unifilar.Representation.load(tmp_path / "encoder").encode([frame, frame])
    assert codes.shape == (2, 16)
    assert codes[1] == pytest.approx(learned.encode(frame), abs=1e-5)
    with pytest.raises(InputError, match="shape"):
        learned.encode(frame[1:])


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (gymnasium.make("CartPole-v1"), {}, "render_mode='rgb_array'"),
        ("gym:Pendulum-v1", {"variation": "spurious"}, "actions are continuous"),
        ("gym:MountainCar-v0", {"variation": "spurious"}, "nothing to predict"),
        ([Signal(0), Signal(1)], {}, "one to stay unseen"),
        ([Signal(0)] * 3, {}, "an object of its own"),
        ([Signal(0), Signal(1), Chase().make()], {}, "must share"),
        ([Signal(n) for n in range(3)], {"goal": "imitation"}, "give an expert"),
        ({"kind": "chase"}, {"steps": 1_000_000}, "limit"),
        ({"kind": "chase"}, {"goal": "win"}, "goal"),
    ],
)
def test_bad_input_is_refused_with_the_cause(source, settings, message):
    with pytest.raises(InputError, match=message):
        unifilar.misa(source, **{"episodes": 2} | settings)


@pytest.mark.parametrize(
    ("task", "variation", "left_out"),
    [("chase", "shortcut", [4]), ("chase", "spurious", [4, 5]), ("cart-pole", "spurious", [4, 5])],
)
def test_variables_whose_dynamics_differ_are_left_out(task, variation, left_out):
    spec = QUICK_MISA | {"environment": {"kind": task}, "variation": variation, "environments": 4}
    with warnings.catch_warnings(action="ignore"):
        learned = unifilar.run(spec | {"steps": 2_000, "baselines": False}).product
    assert learned.result["methods"][0]["trials"][0]["left_out"] == left_out
    plain = np.zeros(max(left_out) + 1, np.float32)
    assert np.array_equal(
        learned.encode(plain), learned.encode(plain + 9 * np.isin(range(len(plain)), left_out))
    )


def test_no_variable_is_left_out_if_only_the_initial_states_differ():
    class ShiftedStart(gymnasium.Wrapper):
        def reset(self, **options):
            return super().reset(
                **options | {"options": {"low": self.low, "high": self.low + 0.05}}
            )

    family = [ShiftedStart(gymnasium.make("CartPole-v1")) for _ in range(4)]
    for env, low in zip(family, (-0.15, -0.02, 0.1, 0), strict=True):
        env.low = low
    with warnings.catch_warnings(action="ignore"):
        learned = unifilar.misa(family, steps=3_000, updates=2, episodes=2, baselines=False)
    assert learned.result["methods"][0]["trials"][0]["left_out"] == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*trivial baseline")
def test_each_repeat_is_reported_separately_and_the_saved_encoder_is_the_first(monkeypatch):
    selections = iter([[], [4]])
    monkeypatch.setattr(algorithm, "find_spurious_variables", lambda *_: next(selections))
    spec = QUICK_MISA | {"variation": "shortcut", "repeats": 2, "baselines": False}
    with pytest.warns(UserWarning, match=r"saved encoder, from repeat 1, uses the variables \[4\]"):
        run = unifilar.run(spec)
    assert "left out the variables [4] in repeat 2," in repr(run)
    assert not np.array_equal(*run.product.encode([[0, 0, 0, 0, 0], [0, 0, 0, 0, 9]]))
    first = run.result["methods"][0]["trials"][0]["unseen"]
    assert run.figures.filter(name="The saved encoder (repeat 1), unseen")["value"][0] == first
    assert f"{first:.3g} unseen" in repr(run.product)
