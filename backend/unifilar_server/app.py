"""The FastAPI application factory."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.security import HTTPBearer

from unifilar._agents import list_enabled_methods
from unifilar._envs import GymAllowlist, enabled_ids
from unifilar_server.errors import install_error_handlers
from unifilar_server.monitoring import MonitoringMiddleware, create_registry
from unifilar_server.process_pool import ProcessPool
from unifilar_server.reconciler import run_reconciler
from unifilar_server.routes import (
    comparisons,
    controllers,
    dashboard,
    datasets,
    distances,
    experiments,
    exports,
    labels,
    machines,
    policy_evaluations,
    presets,
    records,
    runs,
    service,
    shares,
    states,
    uploads,
    workers,
)
from unifilar_server.security import API_PREFIX, AccessPolicy, SecurityMiddleware
from unifilar_store.settings import Settings
from unifilar_store.store import Store

_DESCRIPTION = """\
Every route except `/health` needs the service's token, in the header `Authorization: Bearer TOKEN`.
The token is the last part of the link that `unifilar serve` prints. If this browser is signed in to
the dashboard, **Try it out** works as it is. Otherwise, paste the token under **Authorize**.
"""


def create_app(settings: Settings, *, names: Sequence[str] = ()) -> FastAPI:
    """Create the application, and migrate its database.

    Args:
        settings: The service's settings.
        names: Host names to answer to, besides this computer's own and those in the settings.
    """
    store, process_pool = Store(settings), ProcessPool(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with run_reconciler(store):
            yield
        process_pool.close()

    # FastAPI's own documentation pages are off, because they load scripts from another host.
    release = version("unifilar")
    app = FastAPI(
        title="Unifilar",
        description=_DESCRIPTION,
        version=release,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    gym_ids = enabled_ids(settings.enabled_packages)
    app.state.gym_allowlist = GymAllowlist(gym_ids, settings.enabled_arguments)
    app.state.methods = list_enabled_methods(settings.enabled_rl_packages)
    app.state.store, app.state.process_pool = store, process_pool
    app.state.access, app.state.registry = AccessPolicy(settings, names), create_registry(store)

    app.include_router(service.public_router, prefix=API_PREFIX)
    # The middleware checks the token. This dependency only declares it in the OpenAPI document.
    bearer = [Depends(HTTPBearer(auto_error=False))]
    run_routes = (
        runs,
        records,
        machines,
        controllers,
        states,
        distances,
        comparisons,
        policy_evaluations,
        exports,
        labels,
    )
    for routes in (presets, *run_routes, datasets, uploads, experiments, workers, shares, service):
        app.include_router(routes.router, prefix=API_PREFIX, dependencies=bearer)
    dashboard.install(app)

    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_middleware(SecurityMiddleware, access=app.state.access, shares=store.shares)
    app.add_middleware(MonitoringMiddleware, registry=app.state.registry)
    install_error_handlers(app)
    return app
