"""The pixel agents' losses and replay, against worked values and naive versions."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from unifilar._agents.common.priorities import Priorities
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.common.sampling import PrioritisedSampler
from unifilar._agents.common.wrappers import FrameWrapper
from unifilar._agents.neural.frames import clip_of
from unifilar._agents.neural.heads import RainbowHead
from unifilar._agents.neural.losses import (
    actor_critic_losses,
    divergences,
    gaussian_log_density,
    n_step_returns,
    projected,
    resampled,
)
from unifilar._agents.neural.spots import Spots

ATOMS = torch.tensor([-1.0, 0.0, 1.0])


def test_a_sum_stops_at_an_ending_and_a_cut_off_goes_on():
    rewards = np.array([[1, 1], [2, 2], [4, 0]], np.float32)
    ends = np.array([[0, 0], [0, 1], [0, 0]], bool)
    sums, weights, last = n_step_returns(rewards, ends, np.array([3, 2]), 0.5, n=2)
    assert (sums[:, 0].tolist(), sums[:2, 1].tolist()) == ([2, 4, 4], [2, 2])
    assert (weights[:, 0].tolist(), weights[:2, 1].tolist()) == ([0.25, 0.25, 0.5], [0, 0])
    assert (last[:, 0].tolist(), last[:2, 1].tolist()) == ([1, 2, 2], [1, 1])


@pytest.mark.parametrize(
    ("reward", "weight", "expected"),
    [
        (0, 1, [0.2, 0.3, 0.5]),
        (0.25, 0, [0, 0.75, 0.25]),
        (0, 0.5, [0.1, 0.65, 0.25]),
        (1, 1, [0, 0.2, 0.8]),
        (-9, 1, [1, 0, 0]),
    ],
)
def test_the_projection(reward, weight, expected):
    chances, sums, weights = map(torch.tensor, ([[0.2, 0.3, 0.5]], [reward], [weight]))
    assert projected(chances, sums, weights, ATOMS)[0].tolist() == pytest.approx(expected)


def test_the_divergence():
    targets, chances = torch.tensor([[0.5, 0.5, 0], [1, 0, 0]]), torch.tensor([0.5, 0.25, 0.25])
    expected = [math.log(2) / 2, math.log(2)]
    assert divergences(targets, chances.log().expand(2, 3)).tolist() == pytest.approx(expected)


def test_the_head_gives_distributions_and_is_noisy_only_when_asked():
    head, states = RainbowHead(8, 3, 10), torch.ones(2, 8)
    plain, noisy = head(states), head(states, np.random.default_rng(0))
    assert plain.shape == (2, 3, 51)
    assert torch.allclose(noisy.exp().sum(dim=-1), torch.ones(2, 3))
    assert torch.allclose(plain[0], plain[1])
    assert not torch.allclose(noisy[0], noisy[1])
    assert head.values(torch.eye(51)[[0, 30]].log()).tolist() == pytest.approx([-10, 2])


def test_a2c():
    logits = torch.tensor([[0.75, 0.25]]).log().requires_grad_()
    values = torch.tensor([1.0], requires_grad=True)
    policy, value, entropy = actor_critic_losses(
        logits, values, torch.tensor([1]), torch.tensor([3])
    )
    assert [x.item() for x in (policy, value, entropy)] == pytest.approx([2.7726, 4, 0.5623], 1e-4)
    policy.backward()
    assert (logits.grad[0].tolist(), values.grad) == (pytest.approx([1.5, -1.5]), None)


def test_the_ratio_of_two_normal_densities():
    x, one, two = torch.tensor([0.3, -2.0]), torch.ones(2), torch.tensor([0.5, 3.0])
    ours = gaussian_log_density(x, one, two) - gaussian_log_density(x, two, one)
    normal = torch.distributions.Normal
    assert ours == pytest.approx(
        (normal(one, two).log_prob(x) - normal(two, one).log_prob(x)).sum()
    )


@pytest.mark.parametrize("offset", [0.01, 0.5, 0.99])
def test_particles_have_offspring_in_proportion_to_their_weights(offset):
    weights = torch.tensor([[0.25, 0, 0.75, 0]])
    assert resampled(weights.log() + 7, torch.tensor([[offset]])).tolist() == [[0, 2, 2, 2]]


def test_spots_find_a_single_pixel():
    torch.manual_seed(0)
    spots, code, change = Spots(8), torch.ones(1, 8), torch.zeros(1, 21, 41)
    change[0, 5, 30] = 1
    optimiser = torch.optim.Adam(spots.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        spots(code, change).backward()
        optimiser.step()
    # A perfect forecast costs 1, and an even one 1 + log(21 × 41) = 7.8.
    assert 0.99 < spots(code, change).item() < 3 < 8 < spots(code, change.flip(2)).item()


@given(
    st.lists(st.tuples(st.integers(0, 49), st.sampled_from([0, 0.25, 1, 64])), min_size=1),
    st.lists(st.floats(0, 1, exclude_max=True), min_size=1),
)
def test_priorities_draw_as_one_long_sum_would(changes, fractions):
    priorities, naive, fractions = Priorities(50), np.zeros(50), np.array(fractions)
    for item, value in changes:
        priorities.set(item, value)
        naive[item] = value
        if naive.any():
            expected = np.searchsorted(naive.cumsum(), fractions * naive.sum(), side="right")
            assert priorities.draw(fractions).tolist() == expected.tolist()


@given(st.integers(0, 1_000), st.integers(12, 80), st.integers(0, 3), st.integers(2, 6))
def test_a_sample_is_a_run_of_one_episode_however_the_ring_has_turned(
    seed, capacity, burn_in, length
):
    """Each frame holds its episode's number and its own."""
    rng, replay = np.random.default_rng(seed), Replay((1, 1, 2), np.uint8, capacity=capacity)
    lanes, begun = [None] * 3, 0
    for turn in range(120):
        if lanes[turn % 3] is None:
            begun += 1
            lanes[turn % 3] = replay.open(0, np.array([[[begun, 0]]], np.uint8)), begun, 0
            continue
        (position, episode, time), ends = lanes[turn % 3], rng.random() < 0.15
        frame = np.array([[[episode, time + 1]]], np.uint8)
        position = replay.add(position, time % 3, 0, frame, 1.0, ends)
        lanes[turn % 3] = None if ends else (position, episode, time + 1)
    clip = clip_of(replay, PrioritisedSampler(capacity).stretches(replay, 8, burn_in, length, rng))
    held = np.zeros((*clip.shown.shape, 2), int)
    held[clip.shown] = clip.frames.numpy()[:, 0, 0]
    assert len(held) <= burn_in + length + 1
    assert np.array_equal(clip.shown, clip.positions != NOWHERE)
    for column in range(8):
        episodes, times = held[clip.shown[:, column], column].T
        assert len(set(episodes)) == 1
        assert times.tolist() == list(range(times[0], times[0] + len(times)))
        assert clip.actions[: len(times), column].tolist() == [t and (t - 1) % 3 + 1 for t in times]
        assert clip.rewards[: len(times), column].tolist() == [min(t, 1) for t in times]


def test_steps_are_replayed_by_priority():
    replay, frame = Replay((1, 1, 1), np.uint8, capacity=100), np.ones((1, 1, 1), np.uint8)
    steps = [replay.add(replay.open(0, frame), 0, 0, frame, 0.0, True) for _ in range(3)]
    sampler = PrioritisedSampler(100)
    sampler.stretches(replay, 1, 2, 4, np.random.default_rng(0))
    sampler.prioritise(np.array(steps), np.array([1.0, 0.0, 3.0]))
    drawn = sampler.stretches(replay, 100, 2, 4, np.random.default_rng(0))[1].tolist()
    assert [drawn.count(step) for step in steps] == [25, 0, 75]


def test_a_pixel_agent_learns_from_clipped_rewards():
    assert list(map(FrameWrapper((1, 1, 1)).reward, (5, -0.5, -2))) == [1, -0.5, -1]
