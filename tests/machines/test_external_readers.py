"""Tests that Storm and Mermaid read the exports as intended."""

from collections import Counter
from pathlib import Path

import pytest

from hidden_models import make_guessing_game, make_revealing_reward_game
from live import CHROMIUM, launch_browser
from samples import build_true_machine, make_machine, make_random_machine
from unifilar import Generator, Machine
from unifilar._envs.discrete.key_door import KeyDoor

MERMAID = Path(__file__).parents[2] / "frontend/node_modules/@mermaid-js/tiny/dist/mermaid.tiny.js"
THIRDS = make_machine(*((0, None, symbol, 0, 0, 1 / 3) for symbol in "abc"))


def parse_with_storm(machine, formula, folder):
    stormpy = pytest.importorskip("stormpy", reason="install stormpy: pip install stormpy")
    (folder / "machine.prism").write_text(machine.export("prism"))
    program = stormpy.parse_prism_program(str(folder / "machine.prism"))
    (query,) = stormpy.parse_properties(formula, program)
    options = stormpy.BuilderOptions(build_full=True)
    options.set_exploration_checks(True)
    return stormpy, program, query, options


def check_with_storm(machine, formula, folder):
    stormpy, program, query, options = parse_with_storm(machine, formula, folder)
    model = stormpy.build_model[stormpy.Rational](program, options=options)
    return float(stormpy.model_checking(model, query)[model.initial_states[0]])


def test_storm_accepts_the_exact_row_sums_and_finds_the_same_probabilities(tmp_path):
    assert check_with_storm(THIRDS, 'P=? [X X "saw_b"]', tmp_path) == pytest.approx(1 / 3)
    assert (
        check_with_storm(build_true_machine(KeyDoor(slip=0.1)), 'Pmax=? [F "ended"]', tmp_path) == 1
    )


@pytest.mark.parametrize("seed", range(5))
def test_storm_finds_a_machines_best_gain_in_four_steps(seed, tmp_path):
    machine = make_random_machine(seed, states=5, actions=2, successors=3, ending=0.3)
    values = {None: 0} | dict.fromkeys(range(5), 0)
    for _ in range(4):
        q_values = Counter()
        for t in machine.transitions:
            q_values[t.source, t.action] += t.probability * (max(t.reward, 0) + values[t.target])
        values |= {
            s: max(x for (source, _), x in q_values.items() if source == s) for s in range(5)
        }
    # The first step only draws the start.
    assert check_with_storm(machine, 'R{"gain"}max=? [C<=5]', tmp_path) == pytest.approx(values[0])


def max_probability_of_a_right_guess(model, folder):
    """Return Storm's optimum for a controller that sees only the observable variables."""
    stormpy, program, query, options = parse_with_storm(model, 'Pmax=? [F "saw_right"]', folder)
    pomdp = stormpy.build_model[float](program, options=options)
    result = pytest.importorskip("stormpy.pomdp").verify_with_belief_unfolding(pomdp, query)
    assert result.completed_exploration
    return result.value


@pytest.mark.parametrize(
    ("model", "best"),
    [
        (make_guessing_game(), 0.5),
        (make_guessing_game(kind=Machine), 0.5),
        (make_guessing_game((0, "peek", "heads", 0, 0, 1), (1, "peek", "tails", 0, 1, 1)), 1),
        (make_revealing_reward_game(), 1),
        (make_guessing_game((0, "wait", "dark", 0, 2, 1), (1, "wait", "dark", 0, 1, 1)), 0.5),
    ],
    ids=["blind", "unknown start", "observation is a cue", "reward is a cue", "dead end"],
)
def test_storms_controller_sees_what_the_agent_sees_and_no_more(model, best, tmp_path):
    assert max_probability_of_a_right_guess(model, tmp_path) == pytest.approx(best)


def test_an_action_that_one_hidden_state_never_tried_does_not_reveal_it(tmp_path):
    model = make_guessing_game((0, "wait", "wrong", 0, None, 1))
    assert max_probability_of_a_right_guess(model, tmp_path) == pytest.approx(0.5)


def test_a_generator_without_actions_is_a_markov_chain(tmp_path):
    process = Generator.model_validate(THIRDS.model_dump(exclude={"format"}))
    assert check_with_storm(process, 'P=? [X X "saw_b"]', tmp_path) == pytest.approx(1 / 3)


@pytest.mark.slow
def test_mermaid_draws_every_symbol_as_itself_and_a_large_machine_in_part():
    if not CHROMIUM:
        pytest.skip("install Chromium: apt-get install chromium-headless-shell")
    symbols = ["+", "-", "1.", "2) x", "---", "<b>&amp;</b>", "*_a_*", "# x", "`c`", "fa:fa-car"]
    machine = make_machine(*((n, None, x, 0, (n + 1) % 10, 1) for n, x in enumerate(symbols)))
    with launch_browser() as chromium:
        page = chromium.new_page()
        page.add_script_tag(path=MERMAID)
        draw = "async text => { document.body.innerHTML = (await mermaid.render('g', text)).svg }"
        page.evaluate(draw, machine.export("mermaid"))
        assert page.locator("span.edgeLabel").all_inner_texts() == symbols
        text = make_random_machine(0, states=200, actions=2, successors=2).export("mermaid")
        assert page.evaluate("text => mermaid.parse(text)", text)
    assert ("transitions and" in text, text.count("-->") > 300) == (True, True)
