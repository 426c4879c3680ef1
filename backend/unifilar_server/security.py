"""Who may call the API, how much they may send, and what the browser may load."""

import secrets
from urllib.parse import unquote, urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from unifilar._limits import MAX_FILE_BYTES

API = "/api/v1"
MAX_BODY_BYTES = 1_000_000
MAX_UPLOAD_BYTES = MAX_FILE_BYTES + MAX_BODY_BYTES

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def cookie_name(request: Request) -> str:
    # Browsers share cookies between ports, and a machine may run several services.
    return f"unifilar_{request.url.port or ''}"


def matches(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())


class Guard:
    """Middleware, so that no route can forget it and no stranger's body is ever parsed."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0
        limit = MAX_UPLOAD_BYTES if scope["path"] == f"{API}/datasets" else MAX_BODY_BYTES
        too_large = HTTPException(413, f"the limit on this request is {limit:,} bytes")

        async def receive_within_limit() -> Message:
            nonlocal received
            if int(request.headers.get("content-length", 0)) > limit:
                raise too_large
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._refusal(request) or self._app
        return await answer(scope, receive_within_limit, send_with_headers)

    def _refusal(self, request: Request) -> JSONResponse | None:
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        if not path.startswith("/api/") or path == f"{API}/health":
            return None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and matches(bearer.strip(), self._token):
            return None
        if scheme or not matches(
            unquote(request.cookies.get(cookie_name(request), "")), self._token
        ):
            detail = "send the token as 'Authorization: Bearer TOKEN'"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        # A page on another port of this host would be sent the cookie too.
        origin = urlsplit(request.headers.get("origin", "")).netloc
        if request.method != "GET" and origin != request.headers.get("host"):
            return JSONResponse({"detail": "the request came from another site"}, 403)
        return None
