"""A probe states the true regret or says that it cannot judge, and needs evidence for "optimal"."""

from functools import partial

import gymnasium
import numpy as np
import polars as pl
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation

import unifilar
from forked import run_command
from policies import (
    constant_policy,
    key_door,
    t_maze,
    t_maze_policy,
    tiger,
    tiger_policy,
    timed_t_maze,
)
from unifilar._data import Token, make_start_token, make_states
from unifilar._probing.values import GeneratorValues

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class FunctionEnv(gymnasium.Env):
    """`move(state, action, rng)` returns the next state or None, an observation and a reward."""

    def __init__(self, move, actions=2, mask=None):
        self.move, self.info = move, {} if mask is None else {"action_mask": np.array(mask)}
        self.action_space, self.observation_space = spaces.Discrete(actions), spaces.Discrete(100)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, self.info

    def step(self, action):
        self.state, observation, reward = self.move(self.state, action, self.np_random)
        return observation, reward, self.state is None, False, self.info


def combination_lock(code, observe=lambda position: position):
    """Action 2 leaves with 0.1. The others dial a code that earns 10, and a wrong digit ends it."""

    def move(position, action, rng):
        if action != code[position]:
            return None, 0, 0.1 * (action == 2)
        return (
            (None, 0, 10) if position + 1 == len(code) else (position + 1, observe(position + 1), 0)
        )

    return partial(FunctionEnv, move, 3)


def random_code(length, seed=0):
    return np.random.default_rng(seed).integers(2, size=length).tolist()


def assert_not_judged(result, cause):
    assert (result["outcome"], result["lost"]) == ("cannot_judge", None)
    assert cause in result["reason"]
    assert result["reason"] in result["summary"]
    assert "optimal" not in result["summary"]


def discounted(rewards):
    return float(0.99 ** np.arange(len(rewards)) @ rewards)


def test_a_policy_that_never_finds_the_reward_gets_its_true_regret_and_its_first_mistake():
    result = unifilar.probe(
        constant_policy(0), partial(t_maze, 12), steps=20_000, max_steps=40
    ).result
    regret = discounted([-0.1] * 12 + [4]) - discounted([-0.1] * 40)
    assert (result["outcome"], result["lost"]) == ("loses", pytest.approx(regret))
    assert result["best_return"] == pytest.approx(2.8)
    first = result["mistakes"][0]
    assert (first["action"], first["best_action"], first["history"]["steps"]) == ("up", "right", [])
    costs = [x["cost"] for x in result["mistakes"] + result["confusions"]]
    assert sum(costs) == pytest.approx(regret, rel=0.05)


@pytest.mark.slow
def test_a_corridor_that_is_too_long_to_learn_is_still_judged():
    result = unifilar.probe(
        constant_policy(0), partial(t_maze, 30), steps=30_000, max_steps=100
    ).result
    regret = discounted([-0.1] * 30 + [4]) - discounted([-0.1] * 100)
    assert result["lost"] == pytest.approx(regret, rel=0.1)


def test_a_small_discounted_reward_is_not_mistaken_for_none():
    maze = partial(timed_t_maze, 8)
    result = unifilar.probe(
        t_maze_policy(0.1, maze=maze()), maze, steps=15_000, discount=0.5
    ).result
    assert result["lost"] == pytest.approx(0.5**8 / 2, rel=0.2)


@pytest.mark.slow
def test_the_tiger_problem_is_judged_through_its_noise():
    impatient, optimal = (
        unifilar.probe(tiger_policy(x), tiger, max_steps=50).result for x in (1, 2)
    )
    # A step earns -3.75 on average after one growl, and 1.08 after a lead of two.
    assert impatient["lost"] == pytest.approx(discounted([3.75 + 1.08] * 50), rel=0.2)
    assert optimal["outcome"] in ("optimal", "near_optimal")
    assert optimal["confusions"] == optimal["mistakes"] == []


def test_a_generator_gives_the_value_of_each_action_at_a_belief():
    def tiger_rows(hidden):
        return [
            *(("listen", x, -1, hidden, 0.85 if x == hidden else 0.15) for x in (0, 1)),
            *((f"open {x}", 2, -100 if x == hidden else 10, None, 1) for x in (0, 1)),
        ]

    fields = ("source", "action", "observation", "reward", "target", "probability")
    rows = [(s, a, str(o), *rest) for s in (0, 1) for a, o, *rest in tiger_rows(s)]
    generator = unifilar.Generator(
        states=make_states(2),
        start=[{"observation": None, "state": s, "probability": 0.5} for s in (0, 1)],
        transitions=[dict(zip(fields, row, strict=True)) for row in rows],
    )
    values = GeneratorValues(generator, ("listen", "open 0", "open 1"), 0.99)
    growl = Token("listen", "0", -1)
    table = values.for_sequence([make_start_token(None), growl, growl, growl])
    left = np.array([0.85**n / (0.85**n + 0.15**n) for n in range(4)])
    assert table[:, 2] == pytest.approx(10 * left - 100 * (1 - left))
    assert table.argmax(axis=1).tolist() == [0, 0, 0, 2]
    assert table[0, 0] == pytest.approx(generator.plan(0.99).value, abs=1e-3)


@pytest.mark.slow
def test_a_corridor_that_is_often_misread_is_judged(tmp_path):
    def move(position, action, rng):
        position = max(0, position + 2 * action - 1) if rng.random() < 0.8 else position
        observation = position if rng.random() < 0.6 else rng.integers(5)
        return (None, 5, 5) if position == 5 else (position, observation, -0.1)

    probe = unifilar.probe(constant_policy(0), FunctionEnv(move), steps=20_000, max_steps=40)
    probe.save(tmp_path / "probe")
    assert (tmp_path / "probe/generator.json").is_file()
    # It takes five moves forward, at 0.8 a step.
    best = discounted([-0.1] * 5 + [5])
    assert probe.result["lost"] == pytest.approx(best - discounted([-0.1] * 40), rel=0.05)


@pytest.mark.slow
def test_a_model_that_forgets_the_key_gives_only_a_bound():
    maze = partial(key_door, layout=2, view="walls", slip=0.1)
    result = unifilar.probe(constant_policy(0), maze, steps=10_000, max_steps=60).result
    assert (result["outcome"], result["lost"]) == ("cannot_judge", None)
    assert result["lost_at_least"] > 0


@pytest.mark.parametrize(
    ("reward", "actions", "cause"),
    [
        (lambda rng: 0, 1, "only one action"),
        (lambda rng: 0, 2, "no reward was ever seen"),
        (lambda rng: 1, 2, "better than random play"),
        (lambda rng: rng.integers(2), 2, "better than random play"),
    ],
)
def test_noise_is_not_judged(reward, actions, cause):
    noise = FunctionEnv(lambda state, action, rng: (0, rng.integers(3), reward(rng)), actions)
    with pytest.warns(UserWarning, match="cannot judge"):
        probe = unifilar.probe(constant_policy(0), noise, steps=3_000, max_steps=10)
    assert_not_judged(probe.result, cause)
    assert (probe.result["lost_at_least"], probe.result["mistakes"]) == (None, [])
    assert "Regret: Cannot judge" in repr(probe)


@pytest.mark.parametrize("observe", [lambda position: position, lambda position: 1])
def test_a_reward_behind_a_rare_sequence_is_found(observe):
    result = unifilar.probe(
        constant_policy(2), combination_lock(random_code(9), observe), steps=10_000
    ).result
    assert result["lost"] == pytest.approx(10 * 0.99**8 - 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("observe", [lambda position: position, lambda position: 1])
def test_a_sequence_whose_end_was_not_reached_is_not_judged(observe):
    result = unifilar.probe(
        constant_policy(2), combination_lock(random_code(90), observe), steps=2_000
    ).result
    assert_not_judged(result, "hide a reward")


def test_only_the_environments_own_time_limit_puts_a_reward_out_of_the_task():
    short = combination_lock(random_code(6))
    cut = unifilar.probe(constant_policy(2), short, steps=3_000, max_steps=3).result
    assert_not_judged(cut, "hide a reward")
    assert "max_steps" in cut["summary"]
    limited = unifilar.probe(constant_policy(2), TimeLimit(short(), 3), steps=3_000).result
    assert (limited["outcome"], limited["lost"]) == ("optimal", 0)


def test_a_masked_action_is_not_an_untried_one():
    bandit = FunctionEnv(lambda state, action, rng: (None, 0, action), 3, mask=[1, 1, 0])
    assert unifilar.probe(constant_policy(1), bandit, steps=1_000).result["outcome"] == "optimal"


def test_too_few_episodes_are_not_judged():
    result = unifilar.probe(tiger_policy(2), tiger, steps=1_000, max_steps=200).result
    assert_not_judged(result, "episodes, and 20 are needed")


@pytest.mark.slow
def test_a_policy_that_random_play_beats_has_a_bound_even_where_it_is_not_judged():
    code = random_code(999)

    def move(position, action, rng):
        return (position + 1, 1, 1) if action == code[position] else (None, 0, 0)

    result = unifilar.probe(constant_policy(1 - code[0]), FunctionEnv(move), steps=2_000).result
    assert (result["outcome"], result["lost"]) == ("cannot_judge", None)
    assert result["lost_at_least"] > result["random_return"] > result["mean_return"]


def bandit_log(actions, rewards):
    return pl.DataFrame({"action": actions, "reward": rewards}).with_columns(
        pl.col("action").cast(pl.String),
        episode=pl.int_range(pl.len()) // 5,
        observation=pl.lit("lever"),
        hidden=pl.lit(0.5),
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_log_is_judged_only_where_its_actions_matter(seed):
    rng = np.random.default_rng(seed)
    actions, noise_rewards = rng.integers(2, size=(2, 5_000))
    noise = unifilar.probe(bandit_log(actions, noise_rewards), timing="before").result
    assert_not_judged(noise, "no action in the log was clearly better")
    assert noise["mistakes"] == []
    rewarded = unifilar.probe(
        bandit_log(actions, noise_rewards + 2 * actions), timing="before"
    ).result
    # An episode's last row has no observation after it, so four of its five rows are steps.
    assert rewarded["lost"] == pytest.approx(discounted([1] * 4), rel=0.1)


def test_the_command_says_that_a_log_without_exploration_is_not_judged(tmp_path):
    rows = [("start", "walk", 0), ("door", "open", 1)] * 100
    log = pl.DataFrame(rows, ["observation", "action", "reward"], orient="row")
    log = log.with_columns(episode=pl.int_range(200) // 2, terminated=pl.col("reward") == 1)
    log.with_columns(hidden=pl.col("reward") / 2).write_csv(tmp_path / "log.csv")
    done = run_command("probe", "log.csv", "--timing", "before", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Regret: Cannot judge" in done.stdout
    assert "2 pairs of state and action untried" in done.stdout


@pytest.mark.slow
def test_a_model_behind_vec_normalize_gets_normalised_observations(tmp_path):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    def far_from_zero():
        space = spaces.Box(0, 2_000, (1,))
        return TransformObservation(t_maze(2), lambda x: np.float32([1_000 + x]), space)

    training_env = VecNormalize(DummyVecEnv([far_from_zero]))
    model = RecurrentPPO("MlpLstmPolicy", training_env, n_steps=64, batch_size=64, n_epochs=1)
    model.learn(64).save(tmp_path / "model")
    received, mean = [], training_env.obs_rms.mean.copy()
    model.predict = lambda observation, **_: (received.append(observation), (3, np.zeros(2)))[1]
    unifilar.probe(model, far_from_zero, steps=1_000, max_steps=10)
    raw = np.array(received) * np.sqrt(training_env.obs_rms.var) + mean
    assert set(raw.round().ravel()) == {1_000, 1_001, 1_002, 1_003}
    assert training_env.obs_rms.mean == mean
    with pytest.raises(unifilar.InputError, match=r"VecNormalize\.load"):
        unifilar.probe(RecurrentPPO.load(tmp_path / "model"), far_from_zero)
