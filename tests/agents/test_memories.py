"""Every memory reads a sequence alike however it is cut, and forgets at an episode's start."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_parts import draw_steps, perturb, to_tensors
from unifilar._agents.core.task import Task
from unifilar._agents.hyperparameters import Hyperparameters, MemoryConfig
from unifilar._agents.neural.composed import NeuralAlgorithm
from unifilar._agents.neural.memories.gru import GruMemory
from unifilar._agents.neural.memories.long_term import ActionCounts, Counters, LagAttention
from unifilar._agents.neural.memories.particle_filter import gaussian_log_density, resample
from unifilar._agents.neural.steps import Normaliser, Steps

VECTORS, FRAMES = Task(3, 4, (2,), 0.9), Task(3, 1, (1, 3, 3), 0.9)
PLAIN = {"kind": "gru", "hidden": 8, "attention_window": 0, "counters": 0, "action_counts": False}
MEMORIES = {
    "none": {"kind": "none"},
    "history": {"kind": "history"},
    "gru": {},
    "attention and maximum": {"attention_window": 5},
    "counters": {"counters": 2},
    "action counts": {"action_counts": True},
    "particle filter": {"kind": "particle-filter", "particles": 3, "latent": 2},
}


@cache
def get_algorithm(name):
    config = Hyperparameters(encoder={"size": 8}, memory=PLAIN | MEMORIES[name], history=3)
    algorithm = NeuralAlgorithm(FRAMES if name == "particle filter" else VECTORS, config, 0, "cpu")
    perturb(algorithm.network)
    return algorithm


def draw_tensors(algorithm, rows, seed, end_probability=0.2):
    steps = draw_steps(algorithm.task, rows, 3, seed, end_probability)
    return to_tensors(algorithm.normaliser, steps, algorithm.network.noise_size)


def cut(steps, start, stop=None):
    return Steps(*(x[start:stop] for x in steps))


@torch.no_grad()
def unroll(network, steps, chunks):
    """Return all that the head reads, from a sequence that is fed in chunks of these lengths."""
    state, outputs = torch.zeros(steps.first.shape[1], network.state_size), []
    for length, stop in zip(chunks, np.cumsum(chunks), strict=True):
        encoding = network(cut(steps, stop - length, stop), state)
        state = encoding.memory.state
        outputs.append(network.compute_head_inputs(encoding))
    return torch.cat(outputs)


def assert_close(found, wanted):
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", MEMORIES)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), chunks=st.lists(st.integers(1, 9), min_size=2, max_size=4))
def test_single_steps_equal_chunks_across_episode_starts(name, seed, chunks):
    algorithm, rows = get_algorithm(name), sum(chunks)
    steps = draw_tensors(algorithm, rows, seed)
    stepped = unroll(algorithm.network, steps, [1] * rows)
    assert_close(unroll(algorithm.network, steps, chunks), stepped)
    assert_close(unroll(algorithm.network, steps, [rows]), stepped)


def test_a_history_reads_alike_in_episodes_that_are_longer_than_its_window():
    algorithm = get_algorithm("history")
    steps = draw_tensors(algorithm, 240, 2, end_probability=0.005)
    assert steps.times.max() > 150
    assert steps.first[100:].any()
    stepped = unroll(algorithm.network, steps, [1] * 240)
    assert_close(unroll(algorithm.network, steps, [30, 120, 50, 40]), stepped)


@pytest.mark.parametrize("name", MEMORIES)
def test_an_episode_is_read_as_if_it_were_the_first(name):
    algorithm = get_algorithm(name)
    steps = draw_tensors(algorithm, 20, 1)
    whole, starts = unroll(algorithm.network, steps, [20]), steps.first.nonzero()[3:].tolist()
    assert len(starts) >= 3
    for row, env in starts:
        alone = unroll(algorithm.network, cut(steps, row), [20 - row])
        assert_close(alone[:, env], whole[row:, env])


@pytest.mark.parametrize("name", [name for name in MEMORIES if name != "none"])
def test_an_earlier_observation_changes_a_later_output_and_not_the_reverse(name):
    algorithm = get_algorithm(name)
    steps = draw_tensors(algorithm, 4, 0, end_probability=0)
    steps = steps._replace(visible=torch.ones(4, 3))
    changed = steps._replace(observations=steps.observations.index_fill(0, torch.tensor(2), 3))
    before, after = (unroll(algorithm.network, x, [4]) for x in (steps, changed))
    assert [torch.equal(*x) for x in zip(before, after, strict=True)] == [True, True, False, False]


def make_plain_steps(rows, num_envs, seed=0, end_probability=0.0):
    steps = draw_steps(VECTORS, rows, num_envs, seed, end_probability)
    return to_tensors(Normaliser(VECTORS, Hyperparameters()), steps)


@settings(max_examples=15)
@given(seed=st.integers(0, 999), rows=st.integers(2, 9), scale=st.sampled_from([1, 5, 1e4]))
def test_the_cpu_gru_has_the_outputs_and_gradients_of_torchs_cell(seed, rows, scale):
    torch.manual_seed(seed)
    memory = GruMemory(5, MemoryConfig(**PLAIN))
    # A large bias saturates the gates.
    memory.cell.bias_ih.data *= scale
    steps = cut(make_plain_steps(rows + 2, 3, seed, 0.3), 2)
    features, start = torch.randn(rows, 3, 5).requires_grad_(), torch.randn(3, 8).requires_grad_()
    state, states = start, []
    for inputs, first in zip(features, steps.first, strict=True):
        states.append(state := memory.cell(inputs, state * (1 - first[:, None])))
    ours, theirs = memory(features, steps, start).outputs, torch.stack(states)
    assert "CpuGru" in ours.grad_fn.name()
    assert_close(ours, theirs)
    leaves, upstream = [features, start, *memory.parameters()], torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(x, leaves, upstream) for x in (ours, theirs)))


def test_an_attention_head_can_read_one_exact_lag():
    memory, features = LagAttention(4, 50), torch.randn(70, 1, 4)
    with torch.no_grad():
        memory.logits[:, -40] = 20
    recalled = memory(features, make_plain_steps(70, 1), torch.zeros(1, memory.state_size)).outputs
    assert_close(recalled[40:], features[:-40])


def test_a_lag_far_past_the_sequence_is_learned_with_no_gradient_through_time():
    torch.manual_seed(0)
    memory, symbols = LagAttention(16, 100), torch.randint(4, (1_500, 24))
    features, head = torch.randn(4, 16)[symbols], torch.nn.Linear(16, 4)
    optimiser = torch.optim.Adam([*memory.parameters(), *head.parameters()], 0.03)
    steps = make_plain_steps(110, 24)
    state = memory(features[:100], cut(steps, 0, 100), torch.zeros(24, memory.state_size)).state
    for start in range(100, 1_500, 10):
        read, state, _ = memory(features[start : start + 10], cut(steps, 100), state)
        wanted = symbols[start - 80 : start - 70].flatten()
        loss = torch.nn.functional.cross_entropy(head(read).flatten(0, 1), wanted)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    assert loss < 0.1


def test_a_counter_keeps_several_counts_and_reports_the_one_that_is_asked_for():
    written, asked = torch.tensor([[0, 1, 0, 2, 0, 1], [0, 0, 3, 0, 0, 1]])
    counters = Counters(8, 1)
    counters.projection.weight.data, counters.projection.bias.data = (
        30 * torch.eye(8),
        torch.zeros(8),
    )
    features = torch.cat([torch.eye(4)[asked], torch.eye(4)[written]], dim=1)[:, None]
    output = counters(features, make_plain_steps(6, 1), torch.zeros(1, 4))
    assert output.outputs.argmax(dim=-1).ravel().tolist() == [1, 1, 0, 2, 3, 2]
    assert output.state[0].tolist() == pytest.approx([3, 2, 1, 0], abs=1e-6)


def test_action_counts_give_each_actions_novelty_and_shrunk_mean_reward():
    actions = torch.tensor([[0, 0], [1, 0], [1, 0], [0, 1.0]])[:, None]
    rewards = torch.tensor([[0], [1], [0.5], [-1]])
    steps = make_plain_steps(4, 1)._replace(actions=actions, rewards=rewards)
    outputs = ActionCounts(2)(None, steps, torch.zeros(1, 4)).outputs
    assert outputs[-1, 0].tolist() == pytest.approx([1 / 3, 1 / 2, 1.5 / 3, -1 / 2])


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
    assert resample(weights.log() + 7, torch.tensor([[offset]])).tolist() == [[0, 2, 2, 2]]
