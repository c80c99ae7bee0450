"""What every request passes first: the Host and Origin checks, and the login. No route can forget them."""

import ipaddress
import re
import socket
from html import escape
from pathlib import Path
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from realtime.config.service import WebSettings, is_loopback
from realtime.web.logins import SESSION_S, Logins, TooManyGuesses

LOGIN_PAGE = Path(__file__).with_name("login.html").read_text(encoding="utf-8")
MAX_FORM_BYTES = 4096
HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
        b"form-action 'self'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, settings: WebSettings) -> None:
        self._app, self._settings = app, settings
        self._logins = Logins(settings.password.get_secret_value()) if settings.password else None
        # Browsers share cookies between a host's ports.
        self._cookie = f"palletwatch_{settings.port}"
        own = (
            [] if is_loopback(settings.host) else [settings.host, socket.gethostname(), f"{socket.gethostname()}.local"]
        )
        self._names = {name.lower() for name in (*own, *settings.allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        answer = await self._intercept(Request(scope, receive))
        await (answer or self._app)(scope, receive, send_with_headers)

    async def _intercept(self, request: Request) -> Response | None:
        path, host = request.scope["path"], request.headers.get("host", "").lower()
        if not self._is_ours(host):
            return _refusal(403, "This host name is not the box's own. If it should be, add it to web.allowed_hosts.")
        if request.headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return _refusal(403, "Requests from other sites are refused.")
        if path == "/healthz":
            return None
        if self._logins is None:
            return RedirectResponse("./", 303) if path in ("/login", "/logout") else None
        if path == "/login":
            return await self._log_in(request, self._logins)
        token = request.cookies.get(self._cookie, "")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        try:
            allowed = self._logins.has_session(token) or (
                scheme.lower() == "bearer"
                and bearer
                and self._logins.is_right(bearer.encode("latin-1"), _address(request))
            )
        except TooManyGuesses as error:
            return _refusal(429, str(error), {"Retry-After": str(error.wait_s)})
        if not allowed:
            if path == "/":
                return RedirectResponse("login", 303)
            return _refusal(401, "Log in, or send Authorization: Bearer <password>.", {"WWW-Authenticate": "Bearer"})
        if (request.method, path) == ("POST", "/logout"):
            self._logins.close_session(token)
            return RedirectResponse("login", 303)
        return None

    def _is_ours(self, host: str) -> bool:
        """A page elsewhere can point its own name at this box, but it can't pass for an address."""
        match = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?", host)
        name = (match[1] or match[2]) if match else ""
        if is_loopback(name) or name in self._names:
            return True
        try:
            return bool(ipaddress.ip_address(name)) and not is_loopback(self._settings.host)
        except ValueError:
            return False

    async def _log_in(self, request: Request, logins: Logins) -> Response:
        if request.method != "POST":
            return _login_page(200, "")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_FORM_BYTES:
                return _login_page(413, "That is too long for a password.")
        password = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        try:
            if not password or not logins.is_right(password.encode(), _address(request)):
                return _login_page(401, "That is not the password.")
        except TooManyGuesses as error:
            return _login_page(429, str(error), {"Retry-After": str(error.wait_s)})
        answer = RedirectResponse("./", 303)
        secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
        answer.set_cookie(self._cookie, logins.open_session(), SESSION_S, httponly=True, samesite="lax", secure=secure)
        return answer


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


def _login_page(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return HTMLResponse(LOGIN_PAGE.replace("{message}", escape(message)), status, headers)
