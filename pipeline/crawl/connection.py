"""One HTTP/1.1 connection. llhttp, through httptools, does the parsing.

This is all that a crawler needs of an HTTP client, and it costs less CPU time than a general one.
"""

import asyncio
import ssl
from typing import Any

import httptools

from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.reasons.crawl import CrawlReason

MAX_HEAD_BYTES = 256 << 10


class Connection(asyncio.Protocol):
    """`ask` returns once the headers are in, and `read_body` then waits for the rest."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.is_open = True
        self._parser: Any = None  # none while no answer is expected
        self._progress: asyncio.Future[None] | None = None
        self._begin()

    async def ask(self, request: bytes) -> None:
        self._begin()
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # dangerous to a server. Browsers accept all three
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        if not self.transport.is_closing():
            self.transport.write(request)
        while not self.status:
            if self._received > MAX_HEAD_BYTES:
                raise Fault(CrawlReason.BAD_RESPONSE, "endless headers")
            await self._wait()

    async def read_body(self, limit: int) -> bool:
        """Whether the body ended within about `limit` bytes. If not, reading pauses until the next call."""
        if self.is_open and not self._is_whole:
            self.transport.resume_reading()
        while not self._is_whole:
            if self._received > limit + MAX_HEAD_BYTES:
                if self.is_open:
                    self.transport.pause_reading()
                return False
            await self._wait()
        return True

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        self._parser = None
        upgraded = await asyncio.get_running_loop().start_tls(
            self.transport, self, context, server_hostname=host
        )
        assert upgraded
        self.transport = upgraded

    def finish(self) -> bool:
        """Lets go of the answer. Returns whether the connection can take another request."""
        is_reusable = self.is_open and self._is_whole and self._keeps_alive
        self._parser = None
        self._begin()
        return is_reusable

    def close(self) -> None:
        self.is_open = False
        self.transport.abort()

    def _begin(self) -> None:
        self.status = self._received = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.body = bytearray()
        self._is_whole = self._keeps_alive = self._is_garbled = False

    async def _wait(self) -> None:
        if self._is_garbled:
            raise Fault(CrawlReason.BAD_RESPONSE, "not valid HTTP")
        if not self.is_open:
            raise Fault(CrawlReason.BAD_RESPONSE, "the connection broke off", attempts=3)
        self._progress = asyncio.get_running_loop().create_future()
        await self._progress

    def _wake(self) -> None:
        if self._progress and not self._progress.done():
            self._progress.set_result(None)

    # Called by the event loop

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if not self._parser or self._is_whole:
            self.close()  # nobody asked
        else:
            try:
                self._parser.feed_data(data)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade):
                self._is_garbled = True
                self.close()
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        if self.is_open and self.status and not (error or self._has_stated_end()):
            self._is_whole = True
        self.is_open = False
        self._wake()

    def _has_stated_end(self) -> bool:
        return any(name.lower() in (b"content-length", b"transfer-encoding") for name, _ in self.headers)

    # Called by the parser

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # so not a trailer
            self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = self.status or status
        elif not self.status:  # such as Early Hints: the real answer follows
            self.headers = []

    def on_body(self, chunk: bytes) -> None:
        if not self._is_whole:
            self.body += chunk

    def on_message_complete(self) -> None:
        if self.status:
            self._keeps_alive = not self._is_whole and self._parser.should_keep_alive()
            self._is_whole = True
