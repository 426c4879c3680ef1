"""Authentication, authorisation, limits on request size, and security headers."""

import hmac
import ipaddress
import re
import secrets
import socket
from collections.abc import Sequence
from typing import Literal
from urllib.parse import unquote

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from unifilar._core import InputError, limits
from unifilar_server.errors import handle_outage, make_error_response
from unifilar_server.shared_routes import is_shared
from unifilar_store.errors import OUTAGE_ERRORS
from unifilar_store.settings import Settings
from unifilar_store.shares import Shares

API_PREFIX = "/api/v1"
MAX_BODY_BYTES = 1_000_000
MAX_UPLOAD_BYTES = limits.MAX_FILE_BYTES + MAX_BODY_BYTES
# Every page of the dashboard is the same HTML file, which holds no data and asks for the token.
_COLLECTION_PAGES = "/datasets", "/datasets/{id}", "/experiments", "/experiments/{id}"
_READING_PAGES = "/uploads/{id}", "/datasets/{id}/reading"
PAGES = "/", "/new", "/runs/{id}", "/compare", "/workers", *_COLLECTION_PAGES, *_READING_PAGES
_UPLOAD_PATHS = f"{API_PREFIX}/datasets", f"{API_PREFIX}/uploads"

_PUBLIC_PATHS = *PAGES, "/docs", "/assets/{file}", "/openapi.json", f"{API_PREFIX}/health"
_PUBLIC_PATTERNS = [compile_path(path)[0] for path in _PUBLIC_PATHS]
# These POST requests change nothing in the service.
_READ_ONLY_POSTS = re.compile(rf"{API_PREFIX}/runs/\w+/(play|picture/\w+)|/sign-out")
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# A writer can do everything, a reader can see everything, and a visitor sees only what is shared.
Role = Literal["writer", "reader", "visitor"]


class AccessPolicy:
    """The service's tokens, and the host names that it answers to.

    Args:
        settings: The service's settings.
        names: Host names to allow, besides this computer's own and those in the settings.
    """

    def __init__(self, settings: Settings, names: Sequence[str]) -> None:
        self._token, self.read_token = settings.get_token(), settings.get_read_token()
        if self._token == self.read_token:
            raise InputError("UNIFILAR_READ_TOKEN must differ from the main token.")
        self.configured_hosts = (settings.allowed_hosts or "").lower().replace(",", " ").split()
        self._hosts = {name.lower() for name in ("localhost", *names, *self.configured_hosts)}

    def get_role(self, token: str) -> Role | None:
        """Return the role of the main token or the read-only token, and None for any other."""
        if _is_equal(token, self._token):
            return "writer"
        return "reader" if _is_equal(token, self.read_token) else None

    def make_share_token(self, share_id: str) -> str:
        """Sign a share's id with the main token, so that no database or backup holds a link."""
        signature = hmac.new(self._token.encode(), f"share {share_id}".encode(), "sha256")
        return f"{share_id}.{signature.hexdigest()[:32]}"

    def get_share_id(self, token: str) -> str | None:
        """Return the id of the share that a token was issued for, even if it was withdrawn."""
        share_id = token.partition(".")[0]
        return share_id if _is_equal(token, self.make_share_token(share_id)) else None

    def is_allowed_host(self, host: str) -> bool:
        """Check a Host header, to prevent DNS rebinding.

        Another site can point its own name at this computer, but cannot serve a page from one of
        our names or from our IP address.
        """
        name = re.sub(r":\d*$", "", host.lower()).strip("[]")
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            is_known = name in self._hosts or name == socket.gethostname().lower()
            return is_known or "*" in self.configured_hosts


def _is_equal(token: str, expected: str) -> bool:
    """Compare two tokens in constant time."""
    return secrets.compare_digest(token.encode(), expected.encode())


def get_cookie_name(request: Request) -> str:
    """Name the sign-in cookie after the port, since browsers share cookies between ports."""
    port = re.search(r":(\d+)$", request.headers.get("host", ""))
    return f"unifilar_{port[1] if port else ''}"


def get_share_cookies(request: Request) -> dict[str, str]:
    """Return the cookies of shared links. Each link has its own, so a browser can hold several."""
    prefix = f"{get_cookie_name(request)}_"
    return {name: value for name, value in request.cookies.items() if name.startswith(prefix)}


class SecurityMiddleware:
    """Authorises every request, limits the size of its body, and adds security headers.

    It is middleware, so that no route can omit it and no unauthorised body is ever parsed.
    """

    def __init__(self, app: ASGIApp, access: AccessPolicy, shares: Shares) -> None:
        self._app, self._access, self._shares = app, access, shares

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, bytes_received = Request(scope), 0
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        limit = MAX_UPLOAD_BYTES if path in _UPLOAD_PATHS else MAX_BODY_BYTES
        too_large = HTTPException(413, f"The limit on this request is {limit:,} bytes.")

        async def receive_within_limit() -> Message:
            nonlocal bytes_received
            if int(request.headers.get("content-length", 0)) > limit:
                raise too_large
            message = await receive()
            bytes_received += len(message.get("body", b""))
            if bytes_received > limit:
                raise too_large
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        responder = self._app
        try:
            await self._authorise(request, path)
        except HTTPException as error:
            responder = make_error_response(request, error.status_code, error.detail, error.headers)
        except OUTAGE_ERRORS as error:
            responder = handle_outage(request, error)
        return await responder(scope, receive_within_limit, send_with_headers)

    async def _authorise(self, request: Request, path: str) -> None:
        """Set ``request.state.role``, and raise ``HTTPException`` if the request is not allowed."""
        headers, access = request.headers, self._access
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        if scheme:
            token = credentials.strip() if scheme.lower() == "bearer" else ""
        else:
            token = unquote(request.cookies.get(get_cookie_name(request), ""))
        role = request.state.role = access.get_role(token)
        host, origin = headers.get("host", ""), headers.get("origin")

        # Unless hosts are configured, a program with a token may come through any proxy.
        proxied = scheme and role and not access.configured_hosts and "x-forwarded-for" in headers
        if not (access.is_allowed_host(host) or proxied or path == f"{API_PREFIX}/health"):
            raise HTTPException(400, "This host name is not listed in UNIFILAR_ALLOWED_HOSTS.")
        if any(pattern.fullmatch(path) for pattern in _PUBLIC_PATTERNS):
            return

        share_tokens = [token] if scheme else get_share_cookies(request).values()
        if role is None and (ids := set(filter(None, map(access.get_share_id, share_tokens)))):
            request.state.shares = await run_in_threadpool(self._shares.get_by_ids, ids)
            role = request.state.role = "visitor" if request.state.shares else None
        if role is None:
            detail = "Send the token in the header 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

        # This prevents CSRF. SameSite does not stop a page on another port of the same host.
        is_read = request.method in ("GET", "HEAD")
        is_same_origin = is_read if origin is None else origin.partition("://")[2] == host
        if not (scheme or is_same_origin):
            raise HTTPException(403, "The request came from another site.")
        if role == "reader" and not (is_read or _READ_ONLY_POSTS.fullmatch(path)):
            raise HTTPException(403, "This token can only read.")
        if role == "visitor" and not await run_in_threadpool(self._may_visit, request, path):
            raise HTTPException(403, "A shared link shows only its own run or experiment.")

    def _may_visit(self, request: Request, path: str) -> bool:
        """Return whether the visitor's shared links cover a request."""
        if (request.method, path) in (("GET", f"{API_PREFIX}/access"), ("POST", "/sign-out")):
            return True
        return path.startswith(f"{API_PREFIX}/") and is_shared(
            request.method, path.removeprefix(API_PREFIX), request.state.shares, self._shares
        )
