"""The belief planner, against published optima, exhaustive search and simulation."""

import time

import numpy as np
import pytest

from belief_simulation import BeliefModel
from unifilar import Generator, InputError, Machine
from unifilar._core import limits
from unifilar._data import expand_backoff
from unifilar._machines import plan_on_beliefs, start_distribution, value_iteration
from worlds import World

TIGER = """
discount: 0.95
values: reward
states: left right
actions: listen open-left open-right
observations: left right
T: listen identity
T: open-left uniform
T: open-right uniform
O: * uniform
O: listen 0.85 0.15 0.15 0.85
R: * : * : * : * 10
R: listen : * : * : * -1
R: open-left : left : * : * -100
R: open-right : right : * : * -100
"""


def build(states, rows, start, kind=Generator):
    world = World(states, [], rows, start)
    return kind.model_validate(world.to_json(kind.__name__.lower()))


def build_random(seed, layers=1, width=4, *, terminates=False):
    """Return a POMDP whose states move through layers, and terminate or wrap round at the end."""
    rng, rows = np.random.default_rng(seed), {}
    for state, action in np.ndindex(layers * width, 2):
        layer = state // width + 1
        targets = (layer % layers * width + rng.integers(width, size=4)).tolist()
        targets[0] = None if seed % 2 else targets[0]
        targets = [None] * 4 if terminates and layer == layers else targets
        rewards = rng.choice([-3.0, 1.0], 4) - seed % 3
        outcomes = rng.dirichlet([0.7] * 4), rng.choice(["x", "y"], 4), rewards, targets
        rows[state, "ab"[action]] = list(zip(*outcomes, strict=True))
    first = rng.choice(["x", "y"], width)
    start = zip(rng.dirichlet([1] * width), first, range(width), strict=True)
    return build(layers * width, rows, list(start))


def search_exhaustively(model, beliefs, discount, depth):
    """Return the optimal value of `depth` steps at each of some unnormalised beliefs."""
    if not depth:
        return np.zeros(len(beliefs))
    q_values = []
    for action, matrices in model.matrices.items():
        successors = np.vstack([beliefs @ matrix for matrix in matrices])
        futures = search_exhaustively(model, successors, discount, depth - 1)
        future = futures.reshape(len(matrices), -1).sum(axis=0)
        q_values.append(beliefs @ model.rewards[action] + discount * future)
    return np.max(q_values, axis=0)


@pytest.fixture
def tiger(tmp_path):
    (tmp_path / "tiger.POMDP").write_text(TIGER)
    return Generator.load(tmp_path / "tiger.POMDP")


@pytest.mark.parametrize(("discount", "optimum"), [(None, 19.3714), (0.75, 1.9334), (0, -1)])
def test_a_pomdp_file_is_solved_to_its_published_optimum(tiger, discount, optimum):
    plan = tiger.plan(discount, hide_rewards=True)
    assert (plan.value, plan.upper_bound) == pytest.approx((optimum, optimum), abs=6e-4)
    assert plan.value <= plan.upper_bound
    assert f"vectors, value {str(optimum)[:4]}" in repr(plan)
    actions = [plan.action({0: p, 1: 1 - p}) for p in (0.01, 0.5, 0.99)]
    assert actions == ["open-left", "listen", "open-right"]


def test_a_pomdp_file_can_be_saved_and_a_bad_one_is_refused(tiger, tmp_path):
    tiger.save(tmp_path / "generator.json")
    assert Generator.load(tmp_path / "generator.json") == tiger
    (tmp_path / "bad.pomdp").write_text(TIGER.replace("0.85 0.15 0.15", "0.95 0.15 0.15"))
    with pytest.raises(InputError, match=r"bad.pomdp.*sums to 1.1"):
        Generator.load(tmp_path / "bad.pomdp")


@pytest.mark.parametrize("hide_rewards", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_the_bounds_enclose_the_exact_value(seed, hide_rewards):
    generator = build_random(seed, layers=5, terminates=True)
    model, discount = BeliefModel(generator, hide_rewards), (0.5, 0.9, 0.999)[seed % 3]
    exact = search_exhaustively(model, model.starts, discount, 5).sum()
    for effort in (0, 0.002, 0.004, 1):
        plan = plan_on_beliefs(
            generator, discount, hide_rewards=hide_rewards, effort=effort, precision=1e-6
        )
        assert plan.value - 1e-9 <= exact <= plan.upper_bound + 1e-9
    assert plan.upper_bound - plan.value <= 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_the_bounds_enclose_the_value_of_a_task_without_a_last_step(seed):
    generator = build_random(seed)
    model, plan = BeliefModel(generator, True), generator.plan(0.3, hide_rewards=True)
    value, tail = search_exhaustively(model, model.starts, 0.3, 8).sum(), 5 * 0.3**8 / 0.7
    assert plan.value - tail <= value <= plan.upper_bound + tail
    assert plan.upper_bound - plan.value < 0.01


@pytest.mark.parametrize(("discount", "effort"), [(0.9, 0.01), (0.95, 0.1), (0.999, 0.05)])
@pytest.mark.parametrize("seed", range(3))
def test_no_belief_is_promised_more_than_its_greedy_step_delivers(seed, discount, effort):
    """By induction, this means that the greedy policy earns its value from every belief."""
    generator = build_random(seed, width=12)
    model = BeliefModel(generator, True)
    plan = plan_on_beliefs(generator, discount, hide_rewards=True, effort=effort)
    for belief in np.random.default_rng(0).dirichlet([0.2] * 12, 50):
        action = plan.action(dict(enumerate(belief)))
        future = sum((plan.vectors @ (belief @ x)).max() for x in model.matrices[action])
        delivered = belief @ model.rewards[action] + discount * future
        assert delivered >= (plan.vectors @ belief).max() - 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_the_simulated_return_agrees_with_the_lower_bound(seed):
    generator = build_random(seed, width=8)
    plan = plan_on_beliefs(generator, 0.8, hide_rewards=True, effort=0.1)
    mean, error = BeliefModel(generator, True).simulate(plan.vectors, plan.actions, 0.8, 3_000)
    assert mean == pytest.approx(plan.value, abs=4 * error + 0.005)


def test_hidden_rewards_make_a_machine_partially_observable():
    # The reward of a peek is all that tells which guess is right.
    rows = {(0, "peek"): [(0.5, "-", -1, 1), (0.5, "-", -2, 2)]} | {
        (state, guess): [(1, "-", 10 if guess == right else 0, None)]
        for state, right in ((1, "a"), (2, "b"))
        for guess in "ab"
    }
    machine = build(3, rows, [(1, None, 0)], Machine)
    for hide_rewards, optimum in (False, -1.5 + 0.9 * 10), (True, -1.5 + 0.9 * 5):
        plan = machine.plan(0.9, hide_rewards=hide_rewards)
        assert (plan.value, plan.upper_bound) == pytest.approx((optimum, optimum), abs=1e-4)


def test_a_long_detour_for_information_is_found():
    # Heaven is on one side of cell 0 and hell on the other, and only cell 12 tells which.
    rows, length = {}, 13
    for side, cell in np.ndindex(2, length):
        for action, target in ("in", max(cell - 1, 0)), ("out", min(cell + 1, length - 1)):
            sign = f"sign {side}" if target == length - 1 else "-"
            rows[side * length + cell, action] = [(1, sign, 0, side * length + target)]
        for door in (0, 1):
            reward = 0 if cell else 1 if door == side else -1
            rows[side * length + cell, f"door {door}"] = [(1, "-", reward, None)]
    plan = build(2 * length, rows, [(0.5, None, 0), (0.5, None, length)]).plan(0.95)
    assert (plan.value, plan.upper_bound) == pytest.approx((0.95**24,) * 2, abs=1e-4)


@pytest.mark.parametrize("discount", [0.5, 0.999])
def test_an_untried_action_is_never_a_way_out_of_negative_rewards(discount):
    rows = {(state, "stay"): [(1, "-", -1 - state, state)] for state in (0, 1)}
    rows |= {(2, "leave"): [(1, "-", -5, None)]}
    plan = build(3, rows, [(0.5, None, 0), (0.5, None, 1)]).plan(discount, hide_rewards=True)
    assert plan.value == pytest.approx(-1.5 / (1 - discount))
    beliefs = {0: 0.5, 1: 0.5}, {0: 1}, {1: 1}, {2: 1}
    assert [plan.action(belief) for belief in beliefs] == ["stay"] * 3 + ["leave"]


def test_a_model_in_which_every_step_terminates_is_solved():
    rows = {(s, a): [(1, None, 2.0 * (s == int(a)), None)] for s in (0, 1) for a in "01"}
    plan = build(2, rows, [(0.25, None, 0), (0.75, None, 1)]).plan()
    assert (plan.value, plan.upper_bound) == pytest.approx((1.5, 1.5))


def test_a_generator_that_backs_off_is_planned_as_its_expansion(monkeypatch):
    rows = {(0, a): [(0.5, "x", 0, 0), (0.3, "y", 1, 1), (0.2, "y", -2, 0)] for a in "ab"}
    content = World(2, [], rows | {(1, "a"): [(1, "y", 1, 1)]}, [(1, None, 0)]).to_json()
    content["states"][1]["backoff"] = {"state": 0, "weights": {"a": 0.25}}
    generator = Generator.model_validate(content)
    expanded = expand_backoff(generator)
    exact = start_distribution(expanded) @ value_iteration(expanded, 0.9).values
    assert generator.plan(0.9).value == pytest.approx(exact)
    hidden = generator.plan(0.9, hide_rewards=True)
    assert hidden.value == pytest.approx(expanded.plan(0.9, hide_rewards=True).value, abs=1e-4)
    monkeypatch.setattr(limits, "MAX_PLANNED_TRANSITIONS", 5)
    with pytest.raises(InputError, match="all 12 transitions"):
        generator.plan()


def test_a_large_model_is_planned_repeatably_and_better_with_more_effort():
    generator = build_random(0, layers=100, width=15)
    idle, first, second = (
        plan_on_beliefs(generator, 0.9, hide_rewards=True, effort=x) for x in (0, 0.3, 0.3)
    )
    assert np.array_equal(first.vectors, second.vectors)
    assert idle.value < first.value <= first.upper_bound < idle.upper_bound


def test_a_coarse_precision_or_a_deadline_stops_the_search_early(tiger):
    coarse = tiger.plan(precision=5)
    assert 0.01 < coarse.upper_bound - coarse.value <= 5
    late = plan_on_beliefs(tiger, 0.95, time.monotonic() - 1)
    assert late.value < 0 < 19.4 < late.upper_bound
    assert tiger.plan(seconds=600).value == pytest.approx(19.3714, abs=6e-4)


@pytest.mark.parametrize(
    "arguments",
    [{"seconds": 0}, {"seconds": "1"}, {"precision": -1}, {"precision": np.nan}, {"discount": 1}],
)
def test_an_argument_out_of_range_is_refused(tiger, arguments):
    with pytest.raises(InputError, match=f"{next(iter(arguments))} must be"):
        tiger.plan(**arguments)
