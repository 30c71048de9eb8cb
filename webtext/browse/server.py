"""Serves the views on loopback, to whoever knows the secret that starts each path."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from aiohttp import web

from webtext.browse import originals, rendering
from webtext.browse.session import Builds, NotFound, Session, Unavailable
from webtext.browse.views import choosing, comparing, document, documents, teaching
from webtext.pipeline.corpus.query import database
from webtext.schemas.errors import UsageError, WebtextError

HOST = "127.0.0.1"
HOST_NAMES = (HOST, "localhost")  # with any port, which a tunnel may change
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src data:;"
    " connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",  # a takedown must leave no copy
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cross-Origin-Resource-Policy": "same-origin",
}
VIEWS: dict[str, tuple[str, Callable[..., dict[str, Any]]]] = {
    "": ("documents", documents.view),
    "documents/{id}": ("document", document.view),
    "choose": ("choose", choosing.view),
    "teach": ("teach", teaching.view),
    "compare": ("compare", comparing.view),
    "compare/{id}": ("versions", comparing.versions),
}

Result = TypeVar("Result")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Address(NamedTuple):
    url: str
    launch_url: str  # redirects to `url` once. It is for a browser's command line, which other users can read


class _MarkRequest(msgspec.Struct):
    id: str
    label: bool | None  # None takes the mark away


class _App:
    def __init__(self, builds: Builds) -> None:
        self._builds = builds
        self.root, self.launch_path = f"/{secrets.token_urlsafe(24)}/", f"/{secrets.token_urlsafe(24)}"
        self._is_launched = False

    def make(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], handler_args={"max_line_size": 1 << 16})
        for path, (name, view) in VIEWS.items():
            app.router.add_get(self.root + path, partial(self._page, name, view))
        app.router.add_get(self.root + "documents/{id}/original", self._original)
        app.router.add_get(self.root + "version", self._version)
        app.router.add_post(self.root + "marks", self._mark)
        app.router.add_static(self.root + "static", Path(__file__).with_name("static"))
        app.on_response_prepare.append(self._add_headers)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        name, _, port = host.partition(":")
        is_own_origin = origin == f"http://{host}" or (origin is None and request.method in ("GET", "HEAD"))
        if name not in HOST_NAMES or not (port or "80").isdigit() or not is_own_origin:
            raise web.HTTPForbidden(text="This server answers only its own pages, at its own address.")
        path = request.path.encode(errors="replace")
        if not self._is_launched and secrets.compare_digest(path, self.launch_path.encode()):
            self._is_launched = True
            raise web.HTTPSeeOther(self.root)
        if not secrets.compare_digest(path[: len(self.root)], self.root.encode()):
            raise web.HTTPForbidden(text="Open the whole address that `webtext browse` printed.")
        return await handler(request)

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)

    async def _page(
        self, name: str, view: Callable[..., dict[str, Any]], request: web.Request
    ) -> web.Response:
        query = dict(request.query)
        render = partial(rendering.render, root=self.root, path=request.path, query=query, view=name)

        def page(session: Session) -> tuple[str, int]:
            values = view(session, query, **request.match_info)
            return render(name, session=session, **values), 400 if values.get("problem") else 200

        try:
            html, status = await self._in_thread(page)
        except (WebtextError, OSError) as error:
            status = _status_of(error)
            html = render("error", problem=str(error), status=status, version=self._builds.version())
        return web.Response(text=html, status=status, content_type="text/html")

    async def _original(self, request: web.Request) -> web.Response:
        cancelled = threading.Event()  # ends a search through archives
        try:
            found = await self._in_thread(
                lambda session: document.original(session, cancelled, **request.match_info)
            )
        except (WebtextError, OSError) as error:
            found = originals.notice(str(error), _status_of(error))
        finally:
            cancelled.set()
        return web.Response(body=found.body, status=found.status, headers=found.headers)

    async def _version(self, request: web.Request) -> web.Response:
        return web.Response(text=await asyncio.to_thread(self._builds.version))

    async def _mark(self, request: web.Request) -> web.Response:
        try:
            marking = msgspec.json.decode(await request.read(), type=_MarkRequest)
            await self._in_thread(lambda session: teaching.mark(session, marking.id, marking.label))
        except (WebtextError, OSError, msgspec.DecodeError) as error:
            return web.Response(text=str(error), status=_status_of(error))
        return web.Response(status=204)

    async def _in_thread(self, work: Callable[[Session], Result]) -> Result:
        """If the browser cancels the request, its query is interrupted."""
        threads = []

        def run() -> Result:
            threads.append(threading.get_ident())
            try:
                return self._builds.consistently(work)
            finally:
                threads.clear()

        try:
            return await asyncio.to_thread(run)
        except asyncio.CancelledError:
            for thread in threads:
                database.interrupt(thread)
            raise


def _status_of(error: Exception) -> int:
    statuses = {NotFound: 404, Unavailable: 503, UsageError: 400, msgspec.DecodeError: 400}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 500)


@contextmanager
def serve(builds: Builds, port: int = 0) -> Iterator[Address]:
    """On another thread, for as long as the block lasts."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"can't listen on port {port}, so choose another: {error.strerror}") from None
    app, loop = _App(builds), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    runner = asyncio.run_coroutine_threadsafe(_start(app.make(), listener), loop).result()
    try:
        origin = f"http://{HOST}:{listener.getsockname()[1]}"
        yield Address(origin + app.root, origin + app.launch_path)
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(app: web.Application, listener: socket.socket) -> web.AppRunner:
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    return runner
