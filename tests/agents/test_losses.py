"""The agents' losses, on cases small enough to work by hand."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from unifilar._agents.neural.losses import double_q_values, q_targets, regrets, two_hot
from unifilar._agents.neural.predictor import NextStep, divergence, prediction_loss
from unifilar._agents.neural.whitening import Whitening


def column(*values):
    return torch.tensor(values)[:, None]


def test_double_q_takes_the_online_choice_and_the_targets_value():
    online, target = torch.tensor([[1.0, 2.0]]), torch.tensor([[30.0, 10.0]])
    assert double_q_values(online, target).tolist() == [10]


def test_regret_is_nothing_for_the_best_action():
    online, target = torch.tensor([[1.0, 2.0]] * 2), torch.tensor([[7.0, 10.0]] * 2)
    assert regrets(online, target, torch.tensor([0, 1])).tolist() == [3, 0]


@pytest.mark.parametrize(
    ("ends", "traces", "expected"),
    [
        # Each step bootstraps, the last one too: it was cut off.
        ((False, False, False), (0, 0, 0), [1 + 5, 2 + 10, 4 + 20]),
        ((False, False, True), (0, 0, 0), [1 + 5, 2 + 10, 4]),
        # The whole discounted return.
        ((False, False, True), (1, 1, 1), [1 + 1 + 1, 2 + 2, 4]),
        ((False, False, False), (1, 1, 1), [1 + 1 + 6, 2 + 12, 24]),
        # Half of the way, and with no trace from the second step on.
        ((False, False, True), (0.5, 0, 0), [1 + (10 + 12) / 4, 12, 4]),
    ],
)
def test_q_targets(ends, traces, expected):
    rewards, onward = column(1.0, 2.0, 4.0), column(10.0, 20.0, 40.0)
    found = q_targets(rewards, column(*ends), onward, 0.5, column(*map(float, traces)))
    assert found[:, 0].tolist() == expected


@given(st.floats(-1, 1))
def test_two_hot_keeps_the_value(value):
    weights = two_hot(torch.tensor([value]), 5)[0]
    assert (weights > 0).sum() <= 2
    assert weights.sum().item() == pytest.approx(1)
    assert (weights @ torch.linspace(-1, 1, 5)).item() == pytest.approx(value, abs=1e-6)


def predicting(symbol, reward, ending, numbers):
    logs = (torch.tensor([chances]).log() for chances in (symbol, reward, ending))
    return NextStep(*logs, torch.tensor([numbers]))


def test_prediction_loss_sums_the_heads():
    predicted = predicting([0.75, 0.25], [0.375, 0.125, 0.5], [0.5, 0.5], [1.0, 2.0])
    truth = [[1], [0.5], [True], [[0.0, 5.0]]]
    loss = prediction_loss(predicted, *map(torch.tensor, truth))
    assert loss.item() == pytest.approx((2 + (3 + 1) / 2 + 1) * math.log(2) + (1 + 9) / 2)


def test_distilling_costs_the_divergence_from_the_teacher():
    teacher = predicting([0.5, 0.5], [0.2, 0.8], [0.9, 0.1], [1.0])
    student = predicting([0.25, 0.75], [0.2, 0.8], [0.9, 0.1], [3.0])
    assert divergence(teacher, student).item() == pytest.approx(0.5 * math.log(4 / 3) + 4)


def test_whitening_evens_out_directions():
    states = torch.randn(4000, 2, generator=torch.Generator().manual_seed(0))
    states = states * torch.tensor([1.0, 0.5]) + 3
    whitening = Whitening(2)
    for _ in range(10):
        whitening.follow(states, 1)
    assert whitening(states).mean(dim=0).tolist() == pytest.approx([0, 0], abs=1e-3)
    assert whitening(states).std(dim=0).tolist() == pytest.approx([1, 1], abs=0.05)
