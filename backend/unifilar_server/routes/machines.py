"""Routes that return a run's models, plan in its machine, and step through an episode."""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from unifilar._core import DEFAULT_DISCOUNT, MAX_SEED, InputError, file_names
from unifilar._envs import Environment, build_builtin_environment
from unifilar._inspection import (
    GeneratorGraph,
    HiddenStates,
    HiddenStateView,
    PlayedEpisode,
    SeriesSample,
    build_generator_graph,
    build_state_view,
    simulate_actions,
)
from unifilar._learning import BeliefMap, Result
from unifilar._machines import Generator, Machine, Plan, PolicyMethod, parse_machine, plan_route
from unifilar._runs import parse_run_spec
from unifilar_server import tasks
from unifilar_server.dependencies import InspectorDep, process_if
from unifilar_server.inspector import Inspector
from unifilar_server.process_pool import LimitedProcess
from unifilar_server.responses import make_json_response
from unifilar_server.schema import Discount, RequestBody
from unifilar_store.errors import NotFoundError
from unifilar_store.tables import Run

router = APIRouter(prefix="/runs/{id}", tags=["machines"])

_PLAN_MODEL_HELP = "The model whose states `start` and the plan's `states` refer to."


class PlayRequest(RequestBody):
    actions: list[str | None] = Field(default=[], max_length=1_000)
    """The actions from the start of the episode. Null advances a process that has no actions."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    """The seed of the random outcomes."""
    start: int | None = None
    """The state to start in. If it is given, the outcomes are sampled from the machine."""


@router.get("/machine", response_model=Machine)
def get_machine(inspector: InspectorDep) -> Response:
    """Return the machine that the run learned."""
    return make_json_response(inspector.read(file_names.MACHINE))


@router.get("/first-machine")
def get_first_machine(inspector: InspectorDep) -> Machine | None:
    """Return the provisional machine that the search found, or null if there is none yet.

    It is available while the run continues. It has no verdict, and the final machine may differ.
    """
    name = file_names.FIRST_MACHINE
    return parse_machine(inspector.read(name)) if inspector.has(name) else None


@router.get("/policy-machine", response_model=Machine)
def get_policy_machine(inspector: InspectorDep) -> Response:
    """Return the machine that a probe extracted from a policy.

    Its actions are the policy's observations, and its observations are the policy's actions.
    """
    return make_json_response(inspector.read(file_names.POLICY_MACHINE))


@router.get("/generator")
def get_generator(inspector: InspectorDep) -> Generator:
    """Return the run's generator. The status is 404 unless the verdict recommends it."""
    return inspector.get_generator()


@router.get("/generator/graph")
def get_generator_graph(inspector: InspectorDep) -> GeneratorGraph:
    """Return the part of the run's generator that a drawing shows."""
    return build_generator_graph(inspector.get_generator())


@router.get("/beliefs", response_model=BeliefMap)
def get_beliefs(inspector: InspectorDep) -> Response:
    """Return a sample of belief states projected onto a plane, if the generator is an HMM."""
    return make_json_response(inspector.read(file_names.BELIEFS))


@router.get("/hidden-states")
def get_hidden_states(inspector: InspectorDep) -> HiddenStateView:
    """Return the table, the graph and the plots of a generator of measurements, ready to display.

    The numbers behind them are in the result's `hidden_states`, and in the file `series.json`.
    """
    result = inspector.get_result()
    if "hidden_states" not in result:
        raise NotFoundError("This run does not recommend a generator of measurements.")
    series = SeriesSample.model_validate_json(inspector.read(file_names.SERIES))
    return build_state_view(HiddenStates.model_validate(result["hidden_states"]), series)


class _PlanQuery(NamedTuple):
    start: int | None = None
    goal: int | None = None
    method: PolicyMethod | None = None
    discount: Discount = None
    model: Annotated[tasks.ModelKind, Query(description=_PLAN_MODEL_HELP)] = "machine"


_Query = Annotated[_PlanQuery, Depends()]


async def _plans_on_generator(inspector: InspectorDep, query: _Query) -> bool:
    """Return whether the request needs a new policy on a generator of measurements."""
    result = inspector.run.result or {}
    return query.model == "generator" or (
        "hidden_states" in (result.get("plan") or {})
        and (query.start, query.goal) == (None, None)
        and query.method in (None, "point_based")
        and query.discount not in (None, result["discount"])
    )


@router.get("/plan")
def get_plan(
    inspector: InspectorDep,
    query: _Query,
    process: Annotated[LimitedProcess | None, process_if(_plans_on_generator)],
) -> Plan:
    """Return a plan from the state `start` to the state `goal`.

    With no parameters, this is the plan of the run's recommended policy. The status is 422 if the
    goal cannot be reached.
    """
    if process is not None:
        return _plan_on_generator(inspector, query, process)
    run, machine, (start, goal, method, discount, _) = inspector.run, inspector.get_machine(), query
    if discount is None:
        # The run's own discount factor is not known until it has a result.
        discount = DEFAULT_DISCOUNT if run.result is None else inspector.resolve_discount(None)
    if run.result and run.spec["kind"] == "machine" and start is None and goal is None:
        result = Result.model_validate(run.result)
        wanted_method = method or (result.policy and result.policy.method)
        if result.plan and result.plan.method == wanted_method and discount == result.discount:
            return result.plan
    return plan_route(machine, method, start, goal, discount)


def _plan_on_generator(inspector: Inspector, query: _PlanQuery, process: LimitedProcess) -> Plan:
    """Compute a policy on the run's generator of measurements, and return its plan."""
    if inspector.get_generator().emissions is None:
        raise InputError("Only a generator of measurements has plans through its hidden states.")
    if query.goal is not None or query.method not in (None, "point_based"):
        raise InputError("A plan on the generator takes no goal, and no method but point_based.")
    generator = inspector.get_stored_model("generator")
    machine = inspector.get_stored_model("machine") if query.model == "machine" else None
    discount = inspector.resolve_discount(query.discount)
    hide_rewards = (inspector.get_result().get("policy") or {}).get("hides_rewards", False)
    options = query.start, discount, hide_rewards
    return process.call(tasks.plan_on_measurements, generator, machine, *options)


@router.post("/play")
def play_actions(inspector: InspectorDep, request: PlayRequest) -> PlayedEpisode:
    """Play a sequence of actions, and return each step with its state.

    Nothing is stored, and the same request always gives the same episode.
    """
    machine, environment = inspector.get_machine(), _build_builtin_environment(inspector.run)
    return simulate_actions(machine, environment, request.actions, request.seed, request.start)


def _build_builtin_environment(run: Run) -> Environment | None:
    spec = parse_run_spec(run.spec)
    if spec.kind != "machine" and spec.kind != "agent":
        return None
    return build_builtin_environment(spec.environment, spec.seed)
