"""A program that was written against a release keeps working."""

from pathlib import Path

from surface import breaks, surface

RELEASED = Path(__file__).with_name("surface.txt").read_text("utf-8").splitlines()


def test_nothing_public_has_changed_incompatibly_and_all_of_it_is_recorded():
    now = surface()
    assert breaks(RELEASED, now) == []
    assert now == RELEASED, "the surface grew; if that is meant, run `make surface`"


def test_the_check_sees_each_kind_of_break():
    for fact in (
        "route GET /api/v1/runs/{id}/plan takes goal: integer",
        "command learn --seed",
        "python bisimulation_distances(discount) default 0.99",
        "schema Run.error: string | null",
    ):
        assert breaks(RELEASED, [line for line in RELEASED if line != fact])
    assert breaks(RELEASED, [*RELEASED, "needs python learn :: depth"])
    assert breaks(RELEASED, [*RELEASED, "python forget", "needs python forget :: what"]) == []
