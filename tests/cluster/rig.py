"""Processes, servers and stand-ins for the cluster tests."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage.base import File, Store

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
WEBTEXT = [sys.executable, "-P", "-m", "webtext"]
PATIENCE = 600  # seconds: only a hang takes this long
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SECRET = "hunter2-do-not-print"

needs_emulators = pytest.mark.skipif(
    not (find_spec("moto") and find_spec("gcp_storage_emulator")),
    reason="needs the cloud extras and emulators: run make test-cloud",
)


@contextmanager
def running(*command, **options):
    """A process, and all that it starts, for the length of the block."""
    with subprocess.Popen([*map(str, command)], start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def start_build(*arguments):
    return running(*WEBTEXT, "build", *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def finish(process, status=0):
    said, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, said
    assert "Traceback" not in said and SECRET not in said, said
    return said


def build(*arguments, status=0):
    with start_build(*arguments) as process:
        return finish(process, status)


def published(folder):
    """What a build says, whatever ran it: each file's name with its rows, or its checksum."""
    dataset = Dataset.open(folder)
    content = {file.path: file.sha256 for file in dataset.require("tokenizer")}
    for file in (*dataset.require("tokens"), *dataset.require("text"), *dataset.require("ledger")):
        with storage.open_file(dataset.path(file)) as stored:
            table = pq.read_table(stored)
        content[file.path] = table.select([name for name in table.column_names if "fetched" not in name])
    return content


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


def meet(task):
    """A task that ends only once its twin has begun."""
    Path(task.build.output, f"arrived-{task.index}").touch()
    wait_until(Path(task.build.output, f"arrived-{1 - task.index}").exists)
    task.tally("met")


@contextmanager
def recursion_limit(frames):
    earlier = sys.getrecursionlimit()
    sys.setrecursionlimit(frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(earlier)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(port, host="127.0.0.1"):
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


@contextmanager
def s3_emulator(environment, host="127.0.0.1"):
    port = free_port()
    environment.setenv("AWS_ENDPOINT_URL", f"http://{host}:{port}")
    with running(sys.executable, "-m", "moto.server", "-H", host, "-p", port, **SILENT):
        wait_until(lambda: answers(port, host))
        storage.store_of("s3://bucket")._client.create_bucket(Bucket="bucket")
        yield "s3://bucket"


def processes_in(group, running_code):
    """The ids of those processes in a group of ours whose command line holds `running_code`."""
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pgid=,pid=,args="], text=True)
    rows = (line.split(maxsplit=2) for line in listing.splitlines())
    return [int(row[1]) for row in rows if row and row[0] == str(group) and running_code in row[-1]]


@contextmanager
def json_server(respond):
    """Answers each request with `respond(method, path, body)`. Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = json.dumps(respond(self.command, self.path, body and json.loads(body))).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_POST = do_GET

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def proxy(upstream, meddle, listener=None):
    """Stands before an emulator, and yields its own address.

    `meddle(request, forward)` returns the answer as a status, headers and a body, which `forward()` fetches.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = meddle(self, self.forward)
            with suppress(ConnectionError):
                self.send_response_only(status)
                for name, value in ({"content-length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body * (self.command != "HEAD"))

        def forward(self):
            with closing(HTTPConnection(upstream.removeprefix("http://"))) as connection:
                connection.request(self.command, self.path, self.body, dict(self.headers))
                answer = connection.getresponse()
                return (
                    answer.status,
                    {name.lower(): value for name, value in answer.getheaders()},
                    answer.read(),
                )

        do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if listener:
            server.socket.close()
            server.socket = listener
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class MemoryStore(Store):
    """An object store for the quick tests. The emulators' tests hold it to the same contract."""

    faults = ()

    def __init__(self):
        self.objects, self.reads, self._lock = {}, [], threading.Lock()

    def describe(self, path):
        if not (entry := self.objects.get(path)):
            raise FileNotFoundError(2, "Not Found", path)
        return File(path, len(entry[0]), entry[1])

    def page(self, prefix, token):
        return [self.describe(path) for path in sorted(self.objects) if path.startswith(prefix)], None

    def read(self, path, span, stamp):
        file = self.describe(path)
        if stamp not in (None, file.stamp):
            raise FileExistsError(path)
        span = span or range(file.size)
        self.reads.append(len(span))
        return self.objects[path][0][span.start : span.stop]

    def upload(self, path, file):
        self.objects[path] = file.read(), os.urandom(8).hex()

    def replace(self, path, data, stamp):
        with self._lock:
            if self.objects.get(path, (b"", None))[1] != stamp:
                raise FileExistsError(path)
            self.objects[path] = data, os.urandom(8).hex()

    def copy(self, source, target):
        self.objects[target] = self.objects[source]

    def delete(self, path):
        self.objects.pop(path, None)

    def http_status(self, fault): ...
