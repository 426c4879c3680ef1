"""The dashboard's own files, and signing a browser in."""

from importlib import resources
from pathlib import Path
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.datastructures import URL
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from unifilar_server.security import cookie_name, matches

_PAGES = (
    "/",
    "/new",
    "/runs/{id}",
    "/compare",
    "/workers",
    "/datasets",
    "/datasets/{id}",
    "/experiments",
    "/experiments/{id}",
)
_SIGNED_IN_SECONDS = 30 * 24 * 3600


def install(app: FastAPI) -> None:
    built = Path(str(resources.files("unifilar_ui"))) / "static"

    def page(request: Request, token: str | None = None) -> Response:
        if token is None:
            # Relative, so that the dashboard works under any prefix that a proxy gives it.
            base = "./" + "../" * (request.scope["route"].path.count("/") - 1)
            html = (built / "index.html").read_text("utf-8")
            html = html.replace("<head>", f'<head><base href="{base}" />', 1)
            return HTMLResponse(html, headers={"Cache-Control": "no-cache"})
        return _sign_in(request, token.strip())

    for path in _PAGES:
        app.add_api_route(path, page, include_in_schema=False)
    app.mount("/assets", StaticFiles(directory=built / "assets", check_dir=False))


def _sign_in(request: Request, token: str) -> Response:
    """Redirects, so that the token leaves the address bar."""
    here = "./" + quote(request.scope["path"].rpartition("/")[2])
    url = URL(here).replace(query=request.url.remove_query_params(["token", "denied"]).query)
    if not matches(token, request.app.state.token):
        return RedirectResponse(url.include_query_params(denied=1), 303)
    response = RedirectResponse(url, 303)
    response.set_cookie(
        cookie_name(request),
        quote(token, safe=""),
        max_age=_SIGNED_IN_SECONDS,
        httponly=True,
        samesite="strict",
        secure=request.url.scheme == "https",
    )
    return response
