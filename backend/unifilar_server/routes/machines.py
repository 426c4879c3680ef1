from fastapi import APIRouter, Response
from pydantic import Field

from unifilar._core import MAX_SEED, USUAL_DISCOUNT, Spec, file_names
from unifilar._envs import Environment, PixelRun, Registered, Uploaded
from unifilar._inspection import Played, play, route_of
from unifilar._learning import BeliefMap, Result
from unifilar._machines import Generator, Machine, Plan, PolicyMethod, parse_machine
from unifilar._runs import parse_run
from unifilar_server.dependencies import AllRuns, Discount, Inspecting, OneMachine, OneRun
from unifilar_server.inspector import discount_of
from unifilar_store.tables import Run

router = APIRouter(prefix="/runs/{id}", tags=["machines"])


class Moves(Spec):
    actions: list[str | None] = Field(
        default=[], max_length=1_000, description="From the start. Null steps a process."
    )
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    start: int | None = Field(
        default=None, description="A state to begin in. The machine then draws the outcomes."
    )


@router.get("/machine", response_model=Machine)
def get_machine(run: OneRun, runs: AllRuns) -> Response:
    return Response(runs.read(run.id, file_names.MACHINE), media_type="application/json")


@router.get("/first-machine")
def get_first_machine(run: OneRun, runs: AllRuns) -> Machine | None:
    """What the search found, while the run goes on. It has no verdict, and may yet change."""
    if file_names.FIRST_MACHINE not in runs.stored(run.id):
        return None
    return parse_machine(runs.read(run.id, file_names.FIRST_MACHINE))


@router.get("/policy-machine", response_model=Machine)
def get_policy_machine(run: OneRun, runs: AllRuns) -> Response:
    """Of a probe. Its actions are what the policy sees, and its observations what it does."""
    return Response(runs.read(run.id, file_names.POLICY_MACHINE), media_type="application/json")


@router.get("/generator")
def get_generator(run: OneRun, inspector: Inspecting) -> Generator:
    """The generator, where the verdict recommends it."""
    return inspector.generator(run)


@router.get("/beliefs", response_model=BeliefMap)
def get_beliefs(run: OneRun, runs: AllRuns) -> Response:
    """A sample of the generator's beliefs, placed in a plane. Only a hidden Markov model has it."""
    return Response(runs.read(run.id, file_names.BELIEFS), media_type="application/json")


@router.get("/plan")
def get_plan(
    run: OneRun,
    machine: OneMachine,
    start: int | None = None,
    goal: int | None = None,
    method: PolicyMethod | None = None,
    discount: Discount = None,
) -> Plan:
    """The plan between two states; by default, the plan of the run's recommended policy."""
    # Before the run has a result, its discount is not known.
    known = run.result is not None or discount is not None
    used = (discount_of(run, None) if discount is None else discount) if known else USUAL_DISCOUNT
    if run.result and run.spec["kind"] == "machine" and start is None and goal is None:
        result = Result.model_validate(run.result)
        wanted = method or (result.policy and result.policy.method)
        if result.plan and result.plan.method == wanted and used == result.discount:
            return result.plan
    return route_of(machine, method, start, goal, used)


@router.post("/play")
def play_actions(run: OneRun, machine: OneMachine, moves: Moves) -> Played:
    """Plays one episode, and keeps nothing. The same moves give the same episode."""
    return play(machine, _built_in(run), moves.actions, moves.seed, moves.start)


def _built_in(run: Run) -> Environment | None:
    """Only these are quick to build, and run nobody else's code in the server."""
    spec = parse_run(run.spec)
    if spec.kind != "machine" and spec.kind != "agent":
        return None
    environment = spec.environment
    if isinstance(environment, Registered | Uploaded | PixelRun):
        return None
    return None if getattr(environment, "awaits_features", False) else environment.build(spec.seed)
