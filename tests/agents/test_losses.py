"""The agents' heads and losses, against worked values and against their definitions."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_parts import draw_steps, perturb, to_tensors
from unifilar._agents.core.task import Task
from unifilar._agents.hyperparameters import HeadConfig, Hyperparameters
from unifilar._agents.neural.discretiser import Discretiser
from unifilar._agents.neural.heads import DistributionalHead, Td3Head
from unifilar._agents.neural.losses.base import Batch
from unifilar._agents.neural.losses.control import A2cLoss, DistributionalLoss, QLambdaLoss, Td3Loss
from unifilar._agents.neural.losses.frames import NextFrameLoss, _Keypoints
from unifilar._agents.neural.losses.prediction import NextStepLoss, ReturnLoss, _Prediction
from unifilar._agents.neural.losses.returns import (
    compute_lambda_returns,
    compute_n_step_returns,
    encode_two_hot,
    project_distribution,
)
from unifilar._agents.neural.steps import Normaliser

TASK, DISCOUNT = Task(3, 2, (1,), 0.9), 0.9
ATOMS = torch.tensor([-1.0, 0.0, 1.0])


def column(*values):
    return torch.tensor(values, dtype=torch.float32)[:, None]


def make_batch(steps, inputs=None, target_inputs=None, head=None, target_head=None, **fields):
    """Return a batch of these steps. By default, each head passes its inputs on as its outputs."""
    normaliser = Normaliser(TASK, Hyperparameters())
    network = SimpleNamespace(head=head or torch.clone, discretiser=Discretiser("ternary", 4))
    return Batch(
        steps=steps,
        states=inputs,
        head_inputs=inputs,
        target_inputs=target_inputs,
        network=network,
        target_head=target_head or torch.clone,
        normaliser=normaliser,
        num_symbols=TASK.num_symbols,
        mean_episode_length=torch.tensor(10.0),
        return_scale=torch.tensor(2.0),
        **fields,
    )


def make_transition(**fields):
    """Return two steps of one episode, with these values for their fields."""
    steps = to_tensors(Normaliser(TASK, Hyperparameters()), draw_steps(TASK, 2, 1, 0, 0))
    return steps._replace(**{name: torch.tensor(x)[:, None] for name, x in fields.items()})


@pytest.mark.parametrize(
    ("ends", "traces", "expected"),
    [
        # Each step bootstraps, the last one too: it was cut off.
        ((0, 0, 0), (0, 0, 0), [1 + 5, 2 + 10, 4 + 20]),
        ((0, 0, 1), (0, 0, 0), [1 + 5, 2 + 10, 4]),
        # The whole discounted return.
        ((0, 0, 1), (1, 1, 1), [1 + 1 + 1, 2 + 2, 4]),
        ((0, 0, 0), (1, 1, 1), [1 + 1 + 6, 2 + 12, 24]),
        # Half of the way, and with no trace from the second step on.
        ((0, 0, 1), (0.5, 0, 0), [1 + (10 + 12) / 4, 12, 4]),
    ],
)
def test_lambda_returns(ends, traces, expected):
    rewards, next_values, discounts = column(1, 2, 4), column(10, 20, 40), (1 - column(*ends)) / 2
    found = compute_lambda_returns(rewards, discounts, next_values, column(*traces))
    assert found[:, 0].tolist() == expected


@settings(max_examples=30)
@given(
    seed=st.integers(0, 999),
    config=st.builds(
        HeadConfig,
        td_lambda=st.sampled_from([0.7, 0, 1]),
        cut_traces=st.booleans(),
        huber=st.booleans(),
        advantage_learning=st.sampled_from([0.5, 0]),
        target_epsilon=st.sampled_from([0.1, 0, 0.5]),
        monte_carlo_weight=st.sampled_from([0.25, 0]),
    ),
)
def test_the_q_loss_equals_its_definition_computed_step_by_step(seed, config):
    steps, rng = draw_steps(TASK, 12, 1, seed), np.random.default_rng(seed)
    online, target = rng.standard_normal((2, 12, 3), np.float32)
    returns = rng.normal(size=(12, 1))
    tensors = to_tensors(Normaliser(TASK, Hyperparameters()), steps, returns=returns)
    batch = make_batch(tensors, *(torch.from_numpy(x)[:, None] for x in (online, target)))
    actions, masks, first = steps.actions[:, 0], steps.action_mask[:, 0], steps.first[:, 0]
    # Double Q-learning takes the online network's choice, and the target network's value of it.
    greedy = np.where(masks, online, -np.inf).argmax(axis=1)
    epsilon = min(config.target_epsilon, 2 / 10)

    def lambda_return(t):
        """Return the target of the action that led to step t."""
        value = (1 - epsilon) * target[t, greedy[t]] + epsilon * target[t, masks[t]].mean()
        continues = t + 1 < 12 and not first[t + 1]
        if continues and not (config.cut_traces and actions[t + 1] != greedy[t]):
            value += config.td_lambda * (lambda_return(t + 1) - value)
        return steps.rewards[t, 0] + DISCOUNT * value * ~steps.terminated[t, 0]

    found = QLambdaLoss(config, DISCOUNT)(batch)["q"]
    assert batch.valid[:, 0].tolist() == (~first[1:]).tolist()
    for t in np.flatnonzero(~first):
        gap = target[t - 1, greedy[t - 1]] - target[t - 1, actions[t]]
        wanted = lambda_return(t) - config.advantage_learning * gap
        wanted += config.monte_carlo_weight / (1 + 2**2) * (returns[t, 0] - wanted)
        error = abs(online[t - 1, actions[t]] - wanted)
        huber = error**2 / 2 if error < 1 else error - 0.5
        assert found[t - 1].item() == pytest.approx(huber if config.huber else error**2, abs=1e-4)


@pytest.mark.parametrize("terminated", [0.0, 1.0])
def test_a_time_out_bootstraps_every_target_but_the_q_values_monte_carlo_term(terminated):
    """Each step earns 1, so the value is 1 before a termination, and 10 before a truncation."""
    value = 1 if terminated else 1 / (1 - DISCOUNT)
    steps = make_transition(
        rewards=[0, 1.0],
        returns=[0, 1.0],
        terminated=[0, terminated],
        bootstrap_discounts=[0, DISCOUNT * (1 - terminated)],
    )
    batch = make_batch(steps, *torch.full((2, 2, 1, 3), float(value)))
    predictor = ReturnLoss(TASK, 3)
    predictor.network.forward = lambda values: values / batch.return_scale
    terms = QLambdaLoss(HeadConfig(monte_carlo_weight=0), DISCOUNT)(batch) | predictor(batch)
    assert [x.item() for x in terms.values()] == pytest.approx([0, 0], abs=1e-8)
    mixed = QLambdaLoss(HeadConfig(monte_carlo_weight=1), DISCOUNT)(batch)["q"]
    weight = 1 / (1 + batch.return_scale.item() ** 2)
    assert mixed.item() == pytest.approx((weight * (value - 1)) ** 2, abs=1e-5)


def test_td3_bootstraps_from_the_lower_critic_and_its_policy_term_trains_only_the_actor():
    task, config = Task(2, 2, (1,), DISCOUNT, continuous=True), HeadConfig(td_lambda=0, huber=False)
    head, target = (perturb(Td3Head(4, 2, config), seed=seed) for seed in (0, 1))
    steps = to_tensors(Normaliser(task, Hyperparameters()), draw_steps(task, 8, 4, 0))
    states = torch.randn(8, 4, 4, requires_grad=True)
    steps = steps._replace(noise=torch.zeros(1, 4, 2))
    batch = make_batch(steps, states, states.detach(), head, target.requires_grad_(False))
    terms = Td3Loss(config, DISCOUNT)(batch)
    lower = torch.minimum(*target(states[1:], target.actor(states[1:]).tanh()))
    wanted = steps.rewards[1:] + DISCOUNT * lower * (1 - steps.terminated[1:])
    errors = head(states[:-1], steps.actions[1:]) - wanted
    torch.testing.assert_close(terms["q"], errors.square().mean(dim=0))
    terms["policy"].sum().backward()
    trained = {name.split(".")[0] for name, x in head.named_parameters() if x.grad is not None}
    assert (trained, states.grad) == ({"actor"}, None)


def test_an_n_step_sum_stops_at_a_termination_and_bootstraps_at_the_end_of_a_sequence():
    rewards = torch.tensor([[1, 1], [2, 2], [4, 0.0]])
    discounts = torch.tensor([[0.5, 0.5], [0.5, 0], [0.5, 0.5]])
    continues = torch.tensor([[1, 1], [1, 0], [0, 0.0]])
    sums, factors, ends = compute_n_step_returns(rewards, discounts, continues, n=2)
    assert (sums[:, 0].tolist(), sums[:2, 1].tolist()) == ([2, 4, 4], [2, 2])
    assert (factors[:, 0].tolist(), factors[:2, 1].tolist()) == ([0.25, 0.25, 0.5], [0, 0])
    assert (ends[:, 0].tolist(), ends[:2, 1].tolist()) == ([2, 3, 3], [2, 2])


@pytest.mark.parametrize(
    ("reward", "factor", "expected"),
    [
        (0, 1, [0.2, 0.3, 0.5]),
        (0.25, 0, [0, 0.75, 0.25]),
        (0, 0.5, [0.1, 0.65, 0.25]),
        (1, 1, [0, 0.2, 0.8]),
        (-9, 1, [1, 0, 0]),
    ],
)
def test_the_projection(reward, factor, expected):
    tensors = map(torch.tensor, ([[0.2, 0.3, 0.5]], [reward], [factor]))
    assert project_distribution(*tensors, ATOMS)[0].tolist() == pytest.approx(expected)


def test_the_distributional_loss_is_the_divergence_from_the_best_valid_actions_return():
    def head(inputs, noise):
        return inputs

    head.atoms, head.compute_means = ATOMS, lambda x: x.exp() @ ATOMS
    online = [[[1 / 3] * 3, [0.5, 0.25, 0.25]], [[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]]]
    target = [[[1 / 3] * 3] * 2, [[0.5, 0.5, 0], [0, 0, 1]]]
    steps = make_transition(
        actions=[[0, 0], [0, 1.0]], rewards=[0, 0.0], action_mask=[[True, True], [True, False]]
    )
    batch = make_batch(steps, *(torch.tensor(x).log()[:, None] for x in (online, target)), head)
    assert DistributionalLoss(HeadConfig(), 1)(batch)["q"].item() == pytest.approx(math.log(2) / 2)


def test_the_distributional_head_is_noisy_only_when_asked():
    head, states = DistributionalHead(8, 3, HeadConfig(value_limit=10)), torch.ones(2, 8)
    plain, noisy = head(states), head(states, torch.randn(2, head.noise_size))
    assert plain.shape == (2, 3, 51)
    assert torch.allclose(noisy.exp().sum(dim=-1), torch.ones(2, 3))
    assert torch.allclose(plain[0], plain[1])
    assert not torch.allclose(noisy[0], noisy[1])
    assert head.compute_means(torch.eye(51)[[0, 30]].log()).tolist() == pytest.approx([-10, 2])


def test_a2c():
    logits = torch.tensor([[[0.75, 0.25]]] * 2).log().requires_grad_()
    values = column(1, 4).requires_grad_()
    steps = make_transition(actions=[[0, 0], [0, 1.0]], rewards=[0, 1.0])
    terms = A2cLoss(HeadConfig(), 0.5)(make_batch(steps, head=lambda *_: (logits, values)))
    expected = {"policy": 2.7726, "value": 4, "entropy": -0.5623}
    assert {name: x.item() for name, x in terms.items()} == pytest.approx(expected, 1e-4)
    terms["policy"].backward()
    assert (logits.grad[0, 0].tolist(), values.grad) == (pytest.approx([1.5, -1.5]), None)


@given(st.floats(-1, 1))
def test_two_hot_keeps_the_value(value):
    weights = encode_two_hot(torch.tensor([value]), 5)[0]
    assert (weights > 0).sum() <= 2
    assert weights.sum().item() == pytest.approx(1)
    assert (weights @ torch.linspace(-1, 1, 5)).item() == pytest.approx(value, abs=1e-6)


def predict(predictor, symbol, measurements):
    """Make a predictor give these values. It gives the rewards 0.4 and 0.6 most probability."""
    reward = [0.375 / 9] * 7 + [0.125, 0.5] + [0.375 / 9] * 2
    logs = (torch.tensor([[x]]).log() for x in (symbol, reward, [0.75, 0.25]))
    prediction = _Prediction(*logs, torch.tensor([[measurements]]))
    predictor.forward = lambda *_: prediction


def test_the_prediction_losses_and_the_divergence_of_a_code_from_its_state():
    config = Hyperparameters(encoder={"reward_exponent": 1}, discretiser="ternary")
    loss, states = NextStepLoss(TASK, config, 4), torch.zeros(2, 1, 4)
    predict(loss.predictor, [0.5, 0.5], [1.0, 2.0])
    predict(loss.student, [0.25, 0.75], [3.0, 2.0])
    steps = make_transition(
        symbols=[0, 1], rewards=[0, 0.5], terminated=[0, 1.0], observations=[[-5.0], [0.0]]
    )
    batch = make_batch(steps, states, decoded_states=states + 3, quantisation_loss=torch.tensor(7))
    assert {name: x.item() for name, x in loss(batch).items()} == pytest.approx(
        {
            # The targets are the next measurement, 0, and its change, 5.
            "observation": math.log(2) + (1 + 9) / 2,
            "reward": (3 + 1) / 2 * math.log(2),
            "termination": 2 * math.log(2),
            "code": 0.5 * math.log(4 / 3) + 4 / 2 + 3**2 + 7,
        }
    )


def test_the_bernoulli_decoder_starts_from_each_pixels_frequency_and_ignores_blank_frames():
    task = Task(3, 1, (1, 1, 2), DISCOUNT)
    config = Hyperparameters(encoder={"decoder": "bernoulli"}, losses={"observation": 1})
    loss, normaliser = NextFrameLoss(task, config, 4), Normaliser(task, config)
    normaliser.mean.copy_(255 * torch.tensor([0.25, 0.1]))
    for parameter in loss.decoder.parameters():
        torch.nn.init.zeros_(parameter)
    frames = np.array([[0, 255], [255, 0], [0, 0]], np.uint8).reshape(3, 1, *task.shape)
    steps = to_tensors(normaliser, draw_steps(task, 3, 1, 0, 0)._replace(observations=frames))
    batch = make_batch(steps, torch.zeros(3, 1, 4))
    batch.normaliser = normaliser
    assert loss(batch)["observation"][:, 0].tolist() == pytest.approx([-math.log(0.25 * 0.9), 0])
    predicted = loss.predict_frames(batch.states[0], steps.actions[1], normaliser)
    assert predicted.ravel().tolist() == pytest.approx([0.25, 0.1])


def test_keypoints_find_a_single_pixel():
    torch.manual_seed(0)
    keypoints, code, change = _Keypoints(8), torch.ones(1, 8), torch.zeros(1, 21, 41)
    change[0, 5, 30] = 1
    optimiser = torch.optim.Adam(keypoints.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        keypoints(code, change).backward()
        optimiser.step()
    # A perfect forecast costs 1, and an even one 1 + log(21 × 41) = 7.8.
    assert 0.99 < keypoints(code, change).item() < 3 < 8 < keypoints(code, change.flip(2)).item()


def test_whitening_evens_out_directions():
    states = torch.randn(4000, 2, generator=torch.Generator().manual_seed(0))
    states = states * torch.tensor([1.0, 0.5]) + 3
    discretiser = Discretiser("ternary", 2)
    discretiser(states, training=True)
    discretiser.refit(1)
    assert discretiser.whiten(states).mean(dim=0).tolist() == pytest.approx([0, 0], abs=1e-3)
    assert discretiser.whiten(states).std(dim=0).tolist() == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize(("clip", "expected"), [(True, [1, -0.5, -1]), (False, [1, -0.1, -0.4])])
def test_rewards_are_clipped_or_divided_by_the_largest(clip, expected):
    normaliser = Normaliser(TASK, Hyperparameters(clip_rewards=clip))
    normaliser.largest_reward.fill_(1 if clip else 5)
    steps = draw_steps(TASK, 3, 1, 0)._replace(rewards=np.array([[5], [-0.5], [-2]]))
    assert to_tensors(normaliser, steps).rewards[:, 0].tolist() == pytest.approx(expected)
