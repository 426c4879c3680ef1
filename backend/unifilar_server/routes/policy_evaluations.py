"""The route that predicts the return of a user's own policy from an uploaded log."""

from fastapi import APIRouter
from pydantic import Field

from unifilar._core import MAX_SEED
from unifilar._data import parse_reading_options
from unifilar._learning import PolicyEvaluationResult, evaluate_user_policy
from unifilar_server.dependencies import ProcessDep, StoreDep
from unifilar_server.schema import Id, RequestBody

router = APIRouter(tags=["datasets"])


class PolicyTableRequest(RequestBody):
    policy: dict[str, str | bool | int | float | dict[str, float]]
    """This gives each observation an action, or the probability of each action. The key "*" gives
    a default."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    """This is the seed of the models and of the simulation."""


@router.post("/datasets/{id}/policy-evaluation")
def evaluate_policy(
    dataset_id: Id, request: PolicyTableRequest, store: StoreDep, process: ProcessDep
) -> PolicyEvaluationResult:
    """Predict a policy's return from an uploaded log, with a 95% interval. Nothing is stored."""
    dataset = store.datasets.get(dataset_id)
    (file, inputs), reading = (
        store.datasets.read_files(dataset),
        parse_reading_options(dataset.reading),
    )
    return process.call(evaluate_user_policy, file, reading, inputs, request.policy, request.seed)
