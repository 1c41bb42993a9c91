"""What every request passes before it is read: whose page sent it, to which name, and how its body comes."""

import asyncio
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oodnas.documents.server.limits import MAX_BODY, MAX_FILE, MAX_HELD, STALLED_SECONDS, Refusal

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """A server without an API key refuses other sites' pages, and names other than the loopback's.

    Another site could otherwise point its own name there.
    """

    def __init__(self, app: ASGIApp, has_key: bool) -> None:
        self.app, self.has_key = app, has_key
        self._held = 0  # bytes of all the requests under way

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        most, received = MAX_FILE + MAX_BODY if scope["path"] == "/translate_file" else MAX_BODY, 0
        too_large = f"The request is over {MAX_FILE if most > MAX_BODY else most:,} bytes. Send it in parts."
        patience: float | None = STALLED_SECONDS

        async def counted() -> Message:
            nonlocal received, patience
            try:
                message = await asyncio.wait_for(receive(), patience)
            except asyncio.TimeoutError:
                raise Refusal(f"The request stalled for {STALLED_SECONDS} seconds. Send it again.", 408) from None
            patience = patience if message.get("more_body") else None
            received += (size := len(message.get("body", b"")))
            self._held += size
            if received > most:
                raise Refusal(too_large)
            if size and received > MAX_BODY and self._held > MAX_HELD:
                raise Refusal("The server is busy with other uploads. Try again in a moment.", 429)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self.app
        opens_the_page = (scope["method"], scope["path"]) == ("GET", "/")
        if not self.has_key and (objection := _objection(headers, opens_the_page)):
            app = JSONResponse({"error": objection}, 403)
        elif int(headers.get("content-length", 0)) > most:
            app = JSONResponse({"error": too_large}, 400)
        try:
            return await app(scope, counted, with_headers)
        finally:
            self._held -= received


def _objection(headers: Headers, opens_the_page: bool) -> str | None:
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        name, origin = urlsplit(f"//{host}").hostname, origin and urlsplit(origin).netloc
    except ValueError:
        return "The request's Host or Origin is not valid."
    if not is_loopback(name or ""):
        return "This server answers only to localhost. To use another name, start it with an API key."
    # A browser says which site a request is from. A proxy may have changed the host, so that counts first.
    site = headers.get("sec-fetch-site")
    is_foreign = site not in ("same-origin", "none") if site else origin not in (None, host)
    return "To serve other sites' pages, this server needs an API key." if is_foreign and not opens_the_page else None
