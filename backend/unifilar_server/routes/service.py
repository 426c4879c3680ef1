from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from unifilar_server.dependencies import AllRuns

open_router = APIRouter(tags=["service"])
router = APIRouter(tags=["service"])


class Rights(BaseModel):
    read_only: bool = Field(description="Of the token that was sent.")
    read_token: str = Field(description="It can see everything, and change nothing.")


@open_router.get("/health")
def health(runs: AllRuns) -> dict[str, str]:
    """Answers 200 while the service takes runs, and 503 without its database. Needs no token."""
    runs.any_waiting()
    return {"status": "ok"}


@router.get("/access")
def get_access(request: Request) -> Rights:
    read_token = request.app.state.access.read_token
    return Rights(read_only=request.state.role == "reader", read_token=read_token)


@router.get("/metrics", response_class=Response)
def get_service_metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)
