"""Stores that fail, stall or refuse: the real clients, with a proxy between them and the emulators."""

import base64
import json
import os
import threading
import time
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from cluster import rig
from support import prose, write_jsonl

from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import retries

pytestmark = rig.needs_emulators
on_each_store = pytest.mark.parametrize("folder", ["s3", "gs"], indirect=True)
on_s3 = pytest.mark.parametrize("folder", ["s3"], indirect=True)

SLOW_DOWN = (
    503,
    {},
    b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>",
)
DENIED = 403, {}, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


@pytest.fixture
def through(folder, monkeypatch):
    """Sends all later requests through `meddle`: see rig.proxy."""
    variable = "AWS_ENDPOINT_URL" if folder.startswith("s3") else "STORAGE_EMULATOR_HOST"

    def start(meddle):
        monkeypatch.setenv(variable, stack.enter_context(rig.proxy(os.environ[variable], meddle)))
        storage._connect.cache_clear()

    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    with ExitStack() as stack:
        yield start
    storage.configure({})
    storage._connect.cache_clear()


@on_each_store
def test_every_kind_of_request_is_tried_again(folder, through):
    tries = Counter()

    def fail_three_in_four(request, forward):
        tries[key := (request.command, request.path)] += 1
        return SLOW_DOWN if tries[key] % 4 else forward()

    through(fail_three_in_four)
    storage.write_bytes(f"{folder}/old", b"content")
    storage.move(f"{folder}/old", f"{folder}/new")
    storage.store_of(folder).replace(f"{folder}/lock", b"", None)
    assert list(storage.walk(folder)) == [f"{folder}/lock", f"{folder}/new"]
    with storage.open_file(f"{folder}/new") as file:
        assert file.read() == b"content"


@on_each_store
@pytest.mark.parametrize("fault", ["stalls", "breaks off"])
def test_a_download_that_stops_midway_is_made_again(folder, through, fault, monkeypatch):
    monkeypatch.setattr(
        f"webtext.pipeline.io.storage.{'s3' if folder[0] == 's' else 'gcs'}.SECONDS_TO_STALL", 1
    )
    storage.write_bytes(path := f"{folder}/file", data := os.urandom(100_000))
    faults = [fault] * 2

    def send_half(request, forward):
        status, headers, body = forward()
        if len(body) < len(data) or not faults:
            return status, headers, body
        headers |= {
            "content-length": len(body),
            "connection": "keep-alive" if faults.pop() == "stalls" else "close",
        }
        return status, headers, body[:50_000]

    through(send_half)
    with storage.open_file(path) as file:
        assert file.read() == data and not faults


@on_s3
@pytest.mark.parametrize(("spell", "is_outlasted"), [(600, True), (900, False)])
def test_a_spell_of_ten_minutes_is_outlasted_and_told(folder, through, spell, is_outlasted, monkeypatch):
    clock = [time.monotonic()]
    end = clock[0] + spell

    def wait(seconds):
        clock[0] += seconds

    monkeypatch.setattr(retries, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    monkeypatch.setattr(retries, "_noted_at", 0)
    monkeypatch.setattr(retries._given_up, "wait", wait)
    through(lambda request, forward: SLOW_DOWN if clock[0] < end else forward())
    storage.configure({}, (notes := []).append)
    with (
        ExitStack()
        if is_outlasted
        else pytest.raises(OSError, match=r"still failing after 12 minutes.*SlowDown")
    ):
        storage.write_bytes(f"{folder}/file", b"content")
    assert len(notes) > 5 and "s3://bucket is failing" in notes[0] and "SlowDown" in notes[0]


def test_an_upload_to_gcs_outlasts_a_slow_line_and_repeats_only_the_chunk_that_failed(monkeypatch):
    """The times are scaled down: a chunk takes longer to send than a connection may take to open."""
    data, chunks, stored = os.urandom(20 << 20), [], bytearray()

    class SlowLine(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(200, Location=f"{address}/upload")

        def do_PUT(self):
            time.sleep(0.3)
            chunks.append(self.rfile.read(int(self.headers["Content-Length"])))
            if len(chunks) == 2:
                return self.answer(503)
            stored.extend(chunks[-1])
            if len(stored) < len(data):
                return self.answer(308, Range=f"bytes=0-{len(stored) - 1}")
            checksum = base64.b64encode(google_crc32c.Checksum(bytes(stored)).digest()).decode()
            return self.answer(200, json.dumps({"crc32c": checksum}).encode())

        def answer(self, status, body=b"", **headers):
            self.send_response_only(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    google_crc32c = pytest.importorskip("google_crc32c")
    monkeypatch.setattr("webtext.pipeline.io.storage.gcs.SECONDS_TO_CONNECT", 0.1)
    monkeypatch.setattr(retries, "PATIENCE_SECONDS", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowLine) as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", address := f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        storage._connect.cache_clear()
        try:
            storage.write_bytes("gs://bucket/large", data)
        finally:
            server.shutdown()
            storage._connect.cache_clear()
    assert stored == data
    assert [len(chunk) >> 20 for chunk in chunks] == [8, 8, 8, 4]


@pytest.mark.parametrize("folder", ["gs"], indirect=True)
def test_the_private_session_of_googles_client_is_the_one_that_it_uses(folder, through):
    session, answers = storage.store_of(folder)._client._http, []
    assert session.get_adapter("https://").poolmanager.connection_pool_kw["maxsize"] == storage.CONNECTIONS
    session.hooks["response"].append(lambda response, **_: answers.append(response.status_code))
    assert not storage.exists(f"{folder}/absent") and 404 in answers


@on_s3
def test_a_wrong_endpoint_is_refused_without_the_wait(folder, through):
    storage.configure({"s3:// endpoint_url": f"http://127.0.0.1:{rig.free_port()}"})
    with pytest.raises(OSError, match=r"^\[Errno 5\] Could not connect"):
        storage.exists("s3://never-heard-from/file")


@on_s3
@pytest.mark.parametrize(("given", "taken"), [("false", False), ("True", True), ("/ca.pem", "/ca.pem")])
def test_verify_takes_true_false_or_a_file(folder, through, given, taken):
    storage.configure(storage.options.split_off(["--s3_verify", given])[0])
    assert storage.store_of(folder)._client._endpoint.http_session._verify == taken


@on_each_store
def test_a_requester_agrees_to_pay_only_for_the_bucket_named(folder, through):
    option = "--s3_requester_pays=s3://{}" if folder[0] == "s" else "--gs_billing_project=gs://{}=my-project"
    paid = []

    def note_payer(request, forward):
        if "/o" in request.path or folder[0] == "s":  # Google's client also asks after the bucket
            paid.append("x-amz-request-payer" in request.headers or "userProject=my-project" in request.path)
        return forward()

    storage.write_bytes(f"{folder}/file", b"content")
    through(note_payer)
    for bucket in ("bucket", "another"):
        storage.configure(storage.options.split_off([option.format(bucket)])[0])
        paid.clear()
        assert storage.read_bytes(storage.describe(storage.list_files(folder)[0].path).path) == b"content"
        assert paid == [bucket == "bucket"] * 3


@on_s3
def test_a_build_reads_a_public_store_and_writes_to_another_with_a_role_for_one_folder(folder, tmp_path):
    client, emulator = storage.store_of(folder)._client, os.environ["AWS_ENDPOINT_URL"]
    client.create_bucket(Bucket="public", ACL="public-read")
    corpus = write_jsonl(tmp_path / "in.jsonl", prose(30))
    client.put_object(Bucket="public", Key="in.jsonl", Body=corpus.read_bytes(), ACL="public-read")
    allowed = f"{folder.removeprefix('s3:/')}/corpus/"

    def public(request, forward):
        is_ours = request.path.startswith("/public") and "Authorization" not in request.headers
        return forward() if is_ours else DENIED

    def limited(request, forward):
        """Without the right to list the whole bucket, a missing key is refused too."""
        url = urlsplit(request.path)
        prefix = parse_qs(url.query).get("prefix")
        path = f"{url.path}/{prefix[0]}" if prefix else unquote(url.path)
        if not path.startswith(allowed) or "Credential=role/" not in request.headers["Authorization"]:
            return DENIED
        return DENIED if (answer := forward())[0] == 404 else answer

    (tmp_path / "config").write_text("[profile mine]\naws_access_key_id=role\naws_secret_access_key=x\n")
    with (
        rig.proxy(emulator, public) as source,
        rig.proxy(emulator, limited) as target,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        options = f"--s3_endpoint_url {source} --s3_anonymous s3://public --s3_profile s3://bucket=mine"
        options += f" --s3_endpoint_url s3://bucket={target} --until filter --workers 1"
        rig.build("--text", "s3://public/in.jsonl", "-o", f"{folder}/corpus", *options.split())
    assert storage.exists(f"{folder}/corpus/manifest.json")
