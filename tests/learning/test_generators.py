import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unifilar
import worlds
from samples import codes_of, recording_of, searched, truth_of
from unifilar._data.episodes import Episodes, Letter, opening
from unifilar._data.raw import RawEpisodes
from unifilar._envs.processes import Even
from unifilar._learning.hidden.em import BaumWelch, LetterParts
from unifilar._learning.hidden.finishing import generator_of
from unifilar._machines.filtering import capped_bits, filter_of, run_filter

STICKY = worlds.sticky().misread(0.3)


def loss(model, episodes):
    return capped_bits(run_filter(filter_of(model), episodes, ~episodes.opens).chances).mean()


def excess(model, world, length=None):
    fresh = world.draw(5_000, length, seed=99)
    return loss(model, fresh) - loss(unifilar.Generator.model_validate(world.file()), fresh)


@pytest.fixture(scope="module")
def sticky():
    return searched(STICKY.draw(45_000))


def test_a_blurred_chain_gives_its_three_hidden_states(sticky):
    advice = sticky.result["verdict"]["advice"]
    assert (advice["use"], advice["hidden_states"]) == ("generator", 3)
    assert len(sticky.generator.states) == 3 < len(sticky.machine.states)
    assert excess(sticky.generator, STICKY) < 0.002


def test_a_generator_is_saved_with_its_run_and_leaves_with_it(sticky, tmp_path):
    sticky.save(tmp_path)
    assert unifilar.Generator.load(tmp_path / "generator.json") == sticky.generator
    assert unifilar.Learned.load(tmp_path).generator == sticky.generator
    with pytest.raises(unifilar.InputError, match="not a machine"):
        unifilar.Machine.load(tmp_path / "generator.json")
    sticky.report(tmp_path / "report.html")
    assert "The generator's beliefs" in (tmp_path / "report.html").read_text()

    exact = searched(worlds.world_of(truth_of(Even())).draw(5_000))
    exact.save(tmp_path)
    assert (exact.generator, exact.result["verdict"]["advice"]["use"]) == (None, "machine")
    assert not {"generator.json", "beliefs.json"} & {path.name for path in tmp_path.iterdir()}


def test_beliefs_lie_in_the_simplex_with_the_machines_states_among_them(sticky, tmp_path):
    sticky.save(tmp_path)
    beliefs = json.loads((tmp_path / "beliefs.json").read_text())
    x, y, states = (np.array(beliefs[key]) for key in ("x", "y", "machine_state"))
    assert beliefs["projection"] == "simplex"
    assert (y >= 0).all()
    assert (y <= 3**0.5 * np.minimum(x, 1 - x) + 1e-3).all()
    marked = beliefs["machine_states"][0]
    assert marked["x"] == pytest.approx(x[states == marked["id"]].mean())


@pytest.mark.slow
def test_a_slippery_room_with_a_noisy_sensor_is_mapped():
    room = worlds.room(3, 4, seed=5, slip=0.1).misread(0.05)
    learned = searched(room.draw(50_000, 100))
    assert 11 <= len(learned.generator.states) <= 14
    assert excess(learned.generator, room, 100) < 0.01
    assert "worse_than_rival" in codes_of(learned)


@pytest.mark.slow
def test_wrong_readings_add_no_states_to_a_maze():
    maze = worlds.key_door(map="K..S.D").misread(0.02)
    learned = searched(maze.draw(60_000, 60, seed=4))
    assert len(learned.machine.states) == maze.states
    assert excess(learned.generator or learned.machine, maze, 60) < 0.02


@given(st.integers(0, 999), st.booleans())
def test_em_reads_a_log_as_the_sum_over_all_paths_does_and_as_its_file_does(seed, tied):
    rng = np.random.default_rng(seed)
    steps = [Letter(*step) for step in itertools.product("ab", "xy", (0.0, 1.0))]
    drawn = [steps[number] for number in rng.integers(len(steps), size=5)]
    log = Episodes.of([opening("x"), *drawn, Letter("a", "y", ends=True)], recording=False)
    em = BaumWelch(log, parts := LetterParts(log.alphabet))
    model = em.random_start(2, tied, rng)
    moves = parts.predictions(model)
    chances = [
        np.prod(moves[log.letters, (0, *path[:-1]), path], dtype=float)
        for path in itertools.product((0, 1), repeat=len(log))
    ]
    given_the_opening = sum(chances) / moves[log.letters[0], 0].sum()
    assert em.losses(model).sum() == pytest.approx(-np.log2(given_the_opening), rel=1e-4)
    assert em.rounds(model, 1).counts.sum() == pytest.approx(len(log), rel=1e-4)
    assert loss(generator_of(model, log), log) == pytest.approx(
        em.losses(model).sum() / log.steps, abs=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "tree"), [("pewee", 0.918), ("gene_s", 1.909), ("sp500", 1.430)])
def test_real_series_are_predicted_as_well_as_by_a_context_tree(corpus, name, tree):
    symbols = (corpus / "series" / f"{name}.txt").read_text().strip()
    cut, whole = int(0.8 * len(symbols)), recording_of(symbols)
    learned = searched(recording_of(symbols[:cut]))
    model = learned.generator or learned.machine
    chances = run_filter(filter_of(model), whole, np.arange(len(whole)) > cut).chances
    assert capped_bits(chances).mean() < tree + 0.006


@pytest.mark.slow
def test_a_score_that_many_episodes_share_does_not_set_them_all_off():
    learned = searched(worlds.sticky().misread(0.3).draw(42_000, 20))
    fresh = RawEpisodes(list(STICKY.draw(6_000, 20, seed=1)), recording=False)
    for model in (learned.machine, learned.generator):
        assert model.label(fresh, by="episode", false_alarms=0.02)["anomalous"].mean() < 0.05
