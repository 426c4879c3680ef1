import numpy as np
import pytest

from samples import played
from unifilar._environments.key_door import KeyDoor
from unifilar._episodes.clumps import find_clumps
from unifilar._episodes.symbols import learn_symbols, spell


@pytest.mark.parametrize("dimensions", [1, 2, 5, 60])
@pytest.mark.parametrize("seed", range(3))
def test_clumps_are_found_however_rare(dimensions, seed):
    rng = np.random.default_rng(seed)
    sizes = [3000, 2000, 500, 60, 12]
    truth = np.repeat(np.arange(5), sizes)
    direction = rng.normal(size=dimensions)
    centres = np.outer(rng.permutation(5), direction / np.linalg.norm(direction)) * 15
    points = (centres[truth] + rng.normal(size=(len(truth), dimensions))).astype(np.float32)
    clumps = find_clumps(points, rng)
    assert [len(clump) for clump in clumps] == sizes
    assert all(len(set(truth[clump])) == 1 for clump in clumps)


def test_an_even_spread_is_one_clump():
    rng = np.random.default_rng(0)
    assert len(find_clumps(rng.random((5000, 2), np.float32), rng)) == 1


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("view", ["coordinates", "image"])
def test_each_cell_becomes_one_symbol(view, noise):
    rollouts = played(KeyDoor(view=view, noise=noise), 100, 100)
    symbols = learn_symbols(rollouts.vectors, np.random.default_rng(0))
    letters, doubtful = spell(symbols, rollouts.letters, rollouts.vectors)
    names = [letter.observation for letter in letters]
    assert len(set(zip(names, rollouts.cells, strict=True))) == len(set(names)) == 8
    assert doubtful < 0.001
    assert symbols.name(rollouts.vectors[5]) == names[5]


def test_an_observation_between_two_cells_takes_the_one_that_its_neighbours_allow():
    rollouts = played(KeyDoor(view="coordinates"), 100, 100)
    symbols = learn_symbols(rollouts.vectors, np.random.default_rng(0))
    rollouts.vectors[0] = np.array([1, 5.48], np.float32)
    assert symbols.name(rollouts.vectors[0]) == "(1.0, 5.0)"
    assert spell(symbols, rollouts.letters, rollouts.vectors)[0][0].observation == "(1.0, 6.0)"
