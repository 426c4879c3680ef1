"""The application factory."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.security import HTTPBearer

from unifilar import InputError
from unifilar._environments.registered import enabled_ids
from unifilar_server.inspector import Inspector
from unifilar_server.reconciler import reconciling
from unifilar_server.routes import (
    comparisons,
    dashboard,
    datasets,
    distances,
    experiments,
    exports,
    health,
    machines,
    presets,
    records,
    runs,
    states,
    workers,
)
from unifilar_server.security import API, Guard
from unifilar_store.broker import Doorbell
from unifilar_store.errors import ConflictError, NotFoundError
from unifilar_store.settings import Settings
from unifilar_store.store import Store

_STATUSES = {NotFoundError: 404, ConflictError: 409}


def create_app(settings: Settings) -> FastAPI:
    store, doorbell = Store(settings), Doorbell(settings.broker)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with reconciling(store, doorbell):
            yield

    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(
        title="Unifilar",
        version=version("unifilar"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.state.store, app.state.doorbell, app.state.inspector = store, doorbell, Inspector(store)
    app.state.environments = enabled_ids(settings.enabled_packages)
    app.state.token = settings.access_token()

    # The guard checks the token; this dependency only shows it in the OpenAPI document.
    guarded = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])
    of_a_run = records, machines, states, distances, comparisons, exports
    for routes in (presets, runs, *of_a_run, datasets, experiments, workers):
        guarded.include_router(routes.router)
    app.include_router(health.router, prefix=API)
    app.include_router(guarded, prefix=API)
    dashboard.install(app)

    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_middleware(Guard, token=app.state.token)
    for kind in (NotFoundError, ConflictError, InputError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


def _refuse(_: Request, error: Exception) -> Response:
    detail: object = str(error)
    if isinstance(error, RequestValidationError):
        # Without the input, which may hold a NaN that JSON cannot send back.
        detail = [
            {"loc": p["loc"], "msg": p["msg"].removeprefix("Value error, "), "type": p["type"]}
            for p in error.errors()
        ]
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422)
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")
