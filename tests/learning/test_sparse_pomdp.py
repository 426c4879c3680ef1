"""The sparse hidden Markov model, and learning in rounds with it."""

import itertools
import json

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unifilar
from unifilar._core import CurvePoint
from unifilar._data import Episodes, Start, Token, Transition, make_start_token, make_states
from unifilar._envs import GymEnv
from unifilar._learning.collection import collect_experience
from unifilar._learning.optimism import plan_draft
from unifilar._learning.pomdp.em import SparseEm
from unifilar._learning.pomdp.export import counts_to_generator
from unifilar._learning.pomdp.growth import PomdpSearch
from unifilar._learning.pomdp.model import PomdpCounts, Split, TokenLayout
from unifilar._learning.spec import CollectionSettings
from unifilar._machines import make_filter, run_filter


class Prospecting(gymnasium.Env):
    """A corridor with a hidden good or bad rock at each end, which noisy sensors report.

    Digging pays 1 for a good rock and -1 for anything else, and ends the episode.
    """

    LENGTH = 5
    action_space = gymnasium.spaces.Discrete(5)
    observation_space = gymnasium.spaces.Discrete(LENGTH + 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.rocks = self.LENGTH // 2, self.np_random.random(2) < 0.5
        return self.position, {}

    def step(self, action):
        if action < 2:
            self.position = min(max(self.position + 2 * action - 1, 0), self.LENGTH - 1)
        elif action < 4:
            reading = self.rocks[action - 2] == (self.np_random.random() < 0.85)
            return self.LENGTH + int(reading), 0.0, False, False, {}
        elif self.position in (0, self.LENGTH - 1):
            return self.position, 2.0 * self.rocks[int(self.position > 0)] - 1, True, False, {}
        return self.position, 0.0, False, False, {}


def collect(env, steps, **options):
    stage, events = (
        collect_experience(
            GymEnv(env), CollectionSettings(steps=steps, max_steps=30, **options), 0
        ),
        [],
    )
    while True:
        try:
            events.append(next(stage))
        except StopIteration as stop:
            return stop.value, [event for event in events if isinstance(event, CurvePoint)]


def make_random_model(rng, size):
    steps = itertools.product("ab", "xy", (0.0, 1.0))
    alphabet = [make_start_token("x"), make_start_token("y"), *(Token(*step) for step in steps)]
    layout = TokenLayout(alphabet)
    edges = np.indices((len(layout.event_tokens), size, size)).reshape(3, -1)
    counts, emissions = (
        rng.uniform(5, 50, edges.shape[1]),
        rng.uniform(5, 50, (len(alphabet), size)),
    )
    tokens = np.append(rng.integers(2), rng.integers(2, len(alphabet), 5)).astype(np.int32)
    model = PomdpCounts.from_counts(layout, edges, counts, emissions)
    return model, Episodes(tuple(alphabet), tokens, starts_midway=False)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_inference_agrees_with_a_sum_over_all_paths(seed, size):
    model, episodes = make_random_model(np.random.default_rng(seed), size)
    tables, tokens = model.tables, episodes.tokens
    moves = np.zeros((len(model.layout.event_tokens), size, size))
    moves[*model.edges] = tables.probabilities
    steps = moves[tables.events] * tables.emissions[:, None]
    steps += tables.escapes[tables.actions][..., None] * tables.background[:, None]
    for action in tables.actions[2:]:
        assert steps[tables.actions == action].sum(axis=(0, 2)) == pytest.approx(1, abs=1e-5)

    paths = np.array(list(itertools.product(range(size), repeat=len(tokens))))
    weights = steps[tokens, np.pad(paths, [(0, 0), (1, 0)])[:, :-1], paths].prod(axis=1)
    em = SparseEm(episodes)
    assert em.compute_losses(model).sum() == pytest.approx(-np.log2(weights.sum()), abs=1e-3)
    emitted = np.zeros_like(model.emissions)
    np.add.at(emitted, (tokens, paths), weights[:, None] / weights.sum())
    assert em.run_batch(model).emissions == pytest.approx(emitted, abs=1e-3)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_merging_undoes_a_split_and_a_new_alphabet_changes_no_count(seed, size):
    rng = np.random.default_rng(seed)
    model, episodes = make_random_model(rng, size)
    merged = model.split(Split(0.9, 0, 0.5, False), rng).merge(np.arange(2 * size) // 2)
    assert merged.counts == pytest.approx(model.counts)
    assert merged.emissions == pytest.approx(model.emissions)
    extended = model.with_alphabet([Token("c", "z"), *reversed(episodes.alphabet)])
    restored = extended.with_alphabet([*episodes.alphabet, Token("c", "z")])
    assert restored.counts == pytest.approx(model.counts)
    assert restored.emissions[:-1] == pytest.approx(model.emissions)


def test_splitting_finds_hidden_bits_that_outlast_the_visible_state():
    episodes = collect(Prospecting(), 30_000, exploration_steps=0)[0].symbolised.episodes
    search = PomdpSearch(episodes, episodes.episode_ids % 10 == 0, np.random.default_rng(0))
    best = search.grow(search.start_from_observations(), 1.5e9).refit(episodes)
    # There are 5 positions for each of the 4 pairs of rocks.
    assert 20 <= best.model.num_states <= 26
    generator = best.to_generator(episodes)
    saved = run_filter(
        make_filter(unifilar.Generator.model_validate_json(generator.model_dump_json())),
        episodes,
        ~episodes.is_start,
    )
    losses = best.compute_losses(episodes)[~episodes.is_start]
    assert -np.log2(saved.probabilities).mean() == pytest.approx(losses.mean(), abs=0.002)

    belief = generator.filter()
    belief.start("2")
    for action, observation in [("2", "6"), ("3", "5"), ("1", "3"), ("0", "2"), ("2", "6")]:
        belief.step(observation, action=action)
    # Two good readings make the left rock good with probability 0.97, so a third is good with 0.83.
    outcomes = make_filter(generator).predict(belief.belief, "2")
    assert outcomes["6", 0.0, False] == pytest.approx(0.83, abs=0.06)


def test_optimism_tries_what_the_best_plan_ignores():
    known, untried = [make_start_token("x"), Token("pay", "x", 1.0), Token("wait", "x")], "try"
    layout = TokenLayout(known)
    edges = np.array([layout.events, [0] * 3, [0] * 3])
    model = PomdpCounts.from_counts(layout, edges, np.full(3, 100.0), np.full((3, 1), 100.0))
    generator = counts_to_generator(model)
    assert [t.action for t in generator.transitions] == ["pay", "wait"]
    best, optimistic = plan_draft(model, ("wait", "pay", untried), 0.9, 60)
    assert (best.action({0: 1.0}), best.value) == ("pay", pytest.approx(10, abs=0.01))
    assert optimistic.action({0: 1.0}) == untried


@pytest.mark.parametrize(("trials", "action"), [(2, "safe"), (1_000, "lucky")])
def test_plan_on_a_large_model_distrusts_a_rarely_tried_action(trials, action):
    rows = [("safe", 1.0, 1_000), ("lucky", 1.2, trials)]
    transitions = [
        Transition(
            source=state,
            action=name,
            observation="x",
            reward=reward,
            target=state,
            probability=1,
            count=count,
        )
        for state in range(70)
        for name, reward, count in rows
    ]
    start = [Start(observation=None, state=state, probability=1 / 70) for state in range(70)]
    generator = unifilar.Generator(states=make_states(70), start=start, transitions=transitions)
    assert generator.plan(discount=0.9).action({0: 1.0}) == action


def test_rounds_keep_to_the_budget_and_report_the_return_of_each_plan():
    experience, curve = collect(Prospecting(), 20_000)
    assert experience.rollouts.steps == 20_000
    assert [(x.name, x.step) for x in curve] == [
        ("round_return", n) for n in range(12_000, 20_000, 2_000)
    ]
    # Random play earns 0, and knowing both rocks would earn 0.75.
    assert np.mean([x.value for x in curve[1:]]) > 0.45


@pytest.mark.slow
def test_run_recommends_the_sparse_model_and_its_plan(tmp_path):
    learned = unifilar.learn(Prospecting(), learner="search", steps=60_000, max_steps=30)
    assert learned.result["verdict"]["advice"]["form"] == "hidden_markov"
    assert learned.result["policy"]["return"] > 0.5
    learned.save(tmp_path)
    beliefs = json.loads((tmp_path / "beliefs.json").read_text())
    assert len(beliefs["hidden_states"]) == len(learned.generator.states)
