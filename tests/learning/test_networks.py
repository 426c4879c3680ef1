import math
from typing import get_args

import numpy as np
import pytest
import torch

from samples import log_of
from unifilar import InputError
from unifilar._data.episodes import Letter, opening
from unifilar._envs.key_door import KeyDoor
from unifilar._envs.processes import Even
from unifilar._learning.neural.discretisers import DISCRETISERS
from unifilar._learning.neural.distillation import distillation_loss
from unifilar._learning.neural.encoder import Encoder, surprise
from unifilar._learning.neural.training import read
from unifilar._learning.spec import DiscretiserName
from unifilar._networks.bottlenecks import ternary


def untrained(log):
    torch.manual_seed(0)
    return Encoder(log.alphabet, 8)


def test_the_heads_make_one_distribution():
    steps = [Letter("go", o, r, e) for o in "ab" for r in (0.0, 1.0) for e in (False, True)]
    encoder = Encoder([opening("a"), *steps], 8)
    torch.nn.init.normal_(encoder.heads.after_observation.weight)
    torch.nn.init.normal_(encoder.heads.after_reward.weight)
    parts = encoder.parts[1:]
    losses = surprise(encoder.heads(torch.randn(1, 8).expand(8, 8), parts), parts)
    assert (-losses).exp().sum().item() == pytest.approx(1)


@pytest.mark.parametrize("log", [log_of(KeyDoor(map="KS.D"), 300, 60), log_of(Even(), 1, 5000)])
def test_reading_in_batches_equals_reading_each_episode_alone(log):
    encoder = untrained(log)
    states, losses = read(encoder, log)
    for start, stop in zip(log.bounds[:-1], log.bounds[1:], strict=True):
        letters = torch.as_tensor(log.letters[start:stop])
        with torch.no_grad():
            alone = encoder(letters[:, None], None)[:, 0]
            parts = encoder.parts[letters[1:]]
            expected = surprise(encoder.heads(alone[:-1], parts), parts)
        np.testing.assert_allclose(states[start:stop], alone, atol=1e-4)
        np.testing.assert_allclose(losses[start + 1 : stop], expected, atol=1e-4)


def test_an_encoder_survives_saving_but_only_for_its_own_data():
    log = log_of(KeyDoor(), 5, 20)
    encoder = untrained(log)
    saved = encoder.to_bytes("these data")
    assert (
        read(Encoder.from_bytes(saved, "these data"), log).states == read(encoder, log).states
    ).all()
    with pytest.raises(InputError, match="other data"):
        Encoder.from_bytes(saved, "those data")
    with pytest.raises(InputError, match="damaged"):
        Encoder.from_bytes(saved[:100], "these data")


def test_the_ternary_unit_rounds_forwards_and_is_smooth_backwards():
    inputs = torch.tensor([-3.0, 0.0, 0.3, 3.0], requires_grad=True)
    outputs = ternary(inputs)
    outputs.sum().backward()
    assert outputs.tolist() == [-1, 0, 0, 1]
    slope = 1.5 / math.cosh(0.3) ** 2 - 1.5 / math.cosh(0.9) ** 2
    assert inputs.grad[1:3].tolist() == pytest.approx([0, slope], abs=1e-6)


def test_distillation_is_the_divergence_from_the_teacher():
    teacher, student = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.25, 0.75]]).log()
    loss = distillation_loss([teacher, teacher], [student, teacher])
    assert loss.item() == pytest.approx(0.5 * math.log(4 / 3))


def test_every_discretiser_that_a_spec_can_name_exists():
    assert {"evidence", *DISCRETISERS} == set(get_args(DiscretiserName))
