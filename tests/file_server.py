"""Serves files on loopback, as a web server and as the hub, with the faults that those have."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import xxhash

HUB_PATH = r"(?:(?:api/)?datasets/me/set|(?:api/models/)?me/model)/(tree|resolve)/([^/]+)/?(.*)"
COMMIT = "c" * 40


@contextmanager
def serve(files, *, ranges=True, busy_every=0, breaks_at=None, token=None, query=""):
    """Gives the `url`, each request's path and headers in `asked`, and the bytes `sent` by path.

    As the hub, it has one data set, me/set, whose files it sends from another host name. The same files are
    the model me/model. `meddle(path)` may return a status and headers, which are sent in place of the answer.
    """
    site = SimpleNamespace(asked=[], sent={}, files=files, down=(), meddle=lambda path: None)
    site.token, site.hub_headers = token, {}

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            address = urlsplit(self.path)
            path = unquote(address.path[1:])
            site.asked.append((path, self.headers))
            if meddled := site.meddle(path):
                self.answer(meddled[0], **meddled[1])
            elif path in site.down or (busy_every and len(site.asked) % busy_every == 0):
                self.answer(503)
            elif not address.query.startswith(query):
                self.answer(403)
            elif hub := re.fullmatch(HUB_PATH, path):
                self.answer_as_hub(*hub.groups(), int(parse_qs(address.query).get("cursor", [0])[0]))
            elif path in files:
                self.send_file(path)
            else:
                self.answer(404)

        do_HEAD = do_GET

        def answer_as_hub(self, kind, revision, path, cursor):
            if site.token and self.headers["Authorization"] != f"Bearer {site.token}":
                return self.answer(401)
            if revision not in ("main", COMMIT):
                return self.answer(404, **{"X-Error-Code": "RevisionNotFound"})
            if kind == "resolve" and path not in files:
                return self.answer(404, **{"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
            if kind == "resolve":
                elsewhere = site.url.replace("127.0.0.1", "localhost")
                linked = {"X-Linked-ETag": f'"{tag(files[path])}"', "X-Linked-Size": len(files[path])}
                headers = linked | {"X-Repo-Commit": COMMIT} | site.hub_headers
                return self.answer(302, Location=f"{elsewhere}/{path}?Signature=s3cret", **headers)
            names = [name for name in sorted(files) if name.startswith(path)]
            entries = [
                {"type": "file", "path": name, "size": len(files[name]), "oid": tag(files[name])}
                for name in names[cursor : cursor + 2]
            ]
            following = f'<{site.url}{urlsplit(self.path).path}?cursor={cursor + 2}>; rel="next"'
            more = {"Link": following} if cursor + 2 < len(names) else {}
            return self.answer(200, json.dumps(entries).encode(), **more)

        def send_file(self, path):
            body, status, headers = files[path], 200, {"ETag": f'"{tag(files[path])}"'}
            if ranges and (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")):
                start, stop = int(wanted[1]), min(int(wanted[2]) + 1, len(body))
                headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(body)}"
                body, status = body[start:stop], 206 if start < stop else 416
            site.sent[path] = site.sent.get(path, 0) + len(body[:breaks_at])
            self.answer(status, body, breaks_at, **headers)

        def answer(self, status, body=b"", breaks_at=None, **headers):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[:breaks_at] if self.command == "GET" else b"")
            self.close_connection = breaks_at is not None and breaks_at < len(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *arguments: None  # a client may hang up
        site.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()


def tag(content):
    return xxhash.xxh64_hexdigest(content)
