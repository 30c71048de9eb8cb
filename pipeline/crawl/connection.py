"""One HTTP/1.1 connection. llhttp, through httptools, finds the end of each body.

This is all that a crawler needs of an HTTP client, and it costs less CPU time than a general one.
"""

import asyncio
import ssl
from typing import Any

import httptools

from webtext.pipeline.crawl import heads
from webtext.pipeline.crawl.heads import Head
from webtext.pipeline.crawl.visits import Fault
from webtext.schemas.reasons.crawl import CrawlReason

MAX_HEAD_BYTES = 256 << 10
NO_ANSWER = "no answer"


class Connection(asyncio.Protocol):
    """`ask` returns once the headers are in, and `read_body` then waits for the rest."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.is_open = True
        self._progress: asyncio.Future[None] | None = None
        self._begin()

    async def ask(self, request: bytes) -> Head:
        self._begin()
        self._expects_answer = True
        if not self.transport.is_closing():
            self.transport.write(request)
        while not self.head:
            if self._received > MAX_HEAD_BYTES:
                raise Fault(CrawlReason.BAD_RESPONSE, "endless headers")
            await self._wait()
        return self.head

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
        self._begin()
        upgraded = await asyncio.get_running_loop().start_tls(
            self.transport, self, context, server_hostname=host
        )
        assert upgraded
        self.transport = upgraded

    def finish(self) -> bool:
        """Lets go of the answer. Returns whether the connection can take another request."""
        is_reusable = self.is_open and self._is_whole and bool(self.head and self.head.keeps_alive)
        self._begin()
        return is_reusable

    def close(self) -> None:
        self.is_open = False
        self.transport.abort()

    def _begin(self) -> None:
        self.head: Head | None = None
        self.body = bytearray()
        self._start = bytearray()  # of the answer, until its head is whole
        self._parser: Any = None
        self._received = 0
        self._expects_answer = self._is_whole = self._is_garbled = False

    async def _wait(self) -> None:
        if self._is_garbled:
            raise Fault(CrawlReason.BAD_RESPONSE, "not valid HTTP")
        if not (self.is_open or self._received):
            raise Fault(CrawlReason.BAD_RESPONSE, NO_ANSWER, attempts=3, silent=True)
        if not self.is_open:
            raise Fault(CrawlReason.BAD_RESPONSE, "the connection broke off", attempts=3)
        self._progress = asyncio.get_running_loop().create_future()
        await self._progress

    def _wake(self) -> None:
        if self._progress and not self._progress.done():
            self._progress.set_result(None)

    def _read_head(self, data: bytes) -> None:
        searched = max(len(self._start) - 2, 0)
        self._start += data
        while end := heads.END.search(self._start, searched):
            head = heads.parse(bytes(self._start[: end.start()]))
            self._start, searched = self._start[end.end() :], 0
            if head.status >= 200:  # after Early Hints and the like, the real answer follows
                # llhttp refuses many heads that browsers accept, so it is shown a tidy one.
                self.head, self._parser = head, httptools.HttpResponseParser(self)
                self._parser.set_dangerous_leniencies(  # dangerous only to a server
                    lenient_optional_cr_before_lf=True,
                    lenient_optional_crlf_after_chunk=True,
                    lenient_spaces_after_chunk_size=True,
                )
                self._parser.feed_data(f"HTTP/1.1 {head.status} OK\r\n{head.framing}\r\n".encode())
                self._parser.feed_data(self._start)
                return

    # Called by the event loop

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if not self._expects_answer or self._is_whole:
            self.close()  # nobody asked
        else:
            try:
                (self._parser.feed_data if self.head else self._read_head)(data)
            except (ValueError, httptools.HttpParserError, httptools.HttpParserUpgrade):
                self._is_garbled = True
                self.close()
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        if self.is_open and self.head and not (error or self.head.framing):
            self._is_whole = True
        self.is_open = False
        self._wake()

    # Called by the parser

    def on_message_begin(self) -> None:
        if self._is_whole:
            raise ValueError("a second answer")

    def on_body(self, chunk: bytes) -> None:
        self.body += chunk

    def on_message_complete(self) -> None:
        self._is_whole = True
