"""The routes that the holder of a shared link may request. Every other route is refused."""

from collections.abc import Sequence

from starlette.routing import compile_path

from unifilar_store.shares import SharedItem, Shares

# List a route only if it reads nothing but the run in its path. One that takes a dataset or a
# second run would reveal those.
_RUN_PATHS = (
    "",
    "/analyses",
    "/artifacts",
    "/artifacts/{name}",
    "/beliefs",
    "/bisimulation",
    "/bisimulation.csv",
    "/_packed-bisimulation",
    "/controller",
    "/controller/{format}",
    "/distinction",
    "/episodes",
    "/export/{format}",
    "/figures",
    "/figures.csv",
    "/first-machine",
    "/generator",
    "/generator/graph",
    "/hidden-states",
    "/logs",
    "/machine",
    "/merges",
    "/metrics",
    "/metrics.csv",
    "/plan",
    "/policy-machine",
    "/provenance",
    "/report.html",
    "/states",
    "/states/{state}",
    "/study",
)
_EXPERIMENT_PATHS = "", "/curves", "/seeds.csv", "/table.{format}"
SHARED_ROUTES = (
    *(("GET", "/runs/{run}" + path) for path in _RUN_PATHS),
    ("POST", "/runs/{run}/play"),
    ("POST", "/runs/{run}/picture/{format}"),
    *(("GET", "/experiments/{experiment}" + path) for path in _EXPERIMENT_PATHS),
)
_PATTERNS = [(method, compile_path(path)[0]) for method, path in SHARED_ROUTES]


def is_shared(method: str, path: str, links: Sequence[SharedItem], shares: Shares) -> bool:
    """Return whether a visitor's ``links`` allow a request, given its path within the API.

    A link to an experiment also covers the experiment's runs.
    """
    matches = (
        pattern.fullmatch(path) for route_method, pattern in _PATTERNS if route_method == method
    )
    if (match := next(filter(None, matches), None)) is None:
        return False
    experiments = {item.experiment for item in links if item.experiment}
    if "experiment" in match.groupdict():
        return match["experiment"] in experiments
    if (run := match["run"]) in {item.run for item in links}:
        return True
    return run.isalnum() and shares.get_experiment_id(run) in experiments
