"""Real HTTP servers on loopback, whose answers a test scripts, and a crawl of them."""

import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pyarrow as pa
from support import given, make_build, rows, run_stages

from webtext.pipeline.common import urls
from webtext.pipeline.engine import parts
from webtext.pipeline.stages.crawl.common_crawl.stage import LOOKUP
from webtext.pipeline.stages.crawl.fetched import read_pages
from webtext.pipeline.stages.crawl.stage import CRAWL
from webtext.schemas import tables

TDMREP = "/.well-known/tdmrep.json"


class Request(NamedTuple):
    time: float
    path: str
    headers: dict


def reply(status=200, body=b"<p>A page.</p>", **headers):
    """An answer. `Retry_After` stands for Retry-After."""

    def answer(handler):
        handler.send_response(status)
        for name, value in ({"Content_Type": "text/html", "Content_Length": len(body)} | headers).items():
            if value is not None:
                handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)

    return answer


def robots(text):
    return reply(body=text.encode(), Content_Type="text/plain")


def pages(site, count):
    return [f"{site.url}/{number}" for number in range(count)]


def moved(location, status=302):
    return reply(status, b"", Location=location)


def stream(chunk, pause=0.0):
    def answer(handler):
        reply(body=b"", Content_Length=None)(handler)
        while True:
            handler.wfile.write(chunk)
            time.sleep(pause)

    return answer


def raw(data):
    def answer(handler):
        handler.wfile.write(data)
        handler.close_connection = True

    return answer


def in_turn(*answers):
    """Each answer once, and the last from then on."""
    remaining = list(answers)
    return lambda handler: (remaining.pop(0) if len(remaining) > 1 else remaining[0])(handler)


class Site(ThreadingHTTPServer):
    """Any path without an answer of its own gets `answers["*"]`, or else a page that names the path."""

    request_queue_size = 256

    def __init__(self, address, answers, tls=None, port=0):
        super().__init__((address, port), Handler)
        self.answers = {"/robots.txt": reply(404), TDMREP: reply(404), **answers}
        self.requests, self.connections = [], 0
        self.is_up = True
        self.url = f"{'https' if tls else 'http'}://{address}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(5,), daemon=True).start()

    def server_bind(self):  # the inherited one asks DNS for the address's name
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()
        self.server_port = self.server_address[1]

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def handle_error(self, request, client_address):
        pass  # the crawler hangs up on some answers

    def stop(self):
        if self.is_up:
            self.is_up = False
            self.socket.shutdown(socket.SHUT_RDWR)
            self.shutdown()
            self.server_close()

    @property
    def paths(self):
        """Less tdmrep.json, which few tests care about."""
        return [request.path for request in self.requests if request.path != TDMREP]

    @property
    def gaps(self):
        return [
            later.time - earlier.time
            for earlier, later in zip(self.requests, self.requests[1:], strict=False)
        ]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if not self.server.is_up:
            self.close_connection = True
            return
        self.server.requests.append(Request(time.monotonic(), self.path, dict(self.headers)))
        answers = self.server.answers
        (answers.get(self.path) or answers.get("*") or reply(body=f"<p>{self.path}</p>".encode()))(self)

    do_CONNECT = do_GET

    def log_message(self, *_):
        pass


class Crawl:
    """Runs the crawl stage. `links` are URLs, or a dictionary from each to its karma."""

    def __init__(self, folder, links, workers=1, reuse=(), link_settings=None, then=(), pdf=True, **settings):
        karma = links if isinstance(links, dict) else dict.fromkeys(links, 3)
        columns = {
            "id": list(map(urls.link_id, karma)),
            "url": list(karma),
            "karma": list(karma.values()),
            "created": pa.array([1_500_000_000_000] * len(karma), tables.TIME),
        }
        crawl = {"delay": 0, "allow_networks": ["127.0.0.0/8"]} | settings
        sections = {"crawl": crawl, "links": link_settings or {}, "extract": {"pdf": pdf}}
        self.build = make_build(folder, sections, workers=workers, reuse=tuple(map(str, reuse)))
        found = given("links", tables.conform(pa.table(columns), tables.ORIGIN))
        self.state = run_stages(self.build, found, *[LOOKUP] * ("common_crawl" in settings), CRAWL, *then)
        self.record = self.state.records["crawl"]
        self.kept, self.ledger = rows(self.state, "crawl"), rows(self.state, "crawl", "ledger")
        self.reasons = {row["url"]: row.get("reason", "kept") for row in self.kept + self.ledger}
        self.details = {row["url"]: row["detail"] for row in self.ledger}
        assert sorted(row["url"] for row in self.kept + self.ledger) == sorted(karma), "each link, once"

    @property
    def bodies(self):
        kept = parts.read(self.record.of("kept"))
        return dict(
            zip(kept["url"].to_pylist(), [page.body for page in read_pages(self.build, kept)], strict=True)
        )
