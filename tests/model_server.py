"""An OpenAI-compatible server on loopback, whose answers and faults a test chooses."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from webtext.pipeline.corpus import answers


def completion(content, finish_reason="stop"):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content},
        "finish_reason": finish_reason,
    }
    return 200, {"object": "chat.completion", "choices": [choice]}, {}


def error(status, message="Oops", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


@contextmanager
def serve_model(reply):
    """`reply(prompt)` gives a text, a `completion`, an `error`, or None to hang up. It can be replaced.

    Gives the `url`, each request's headers and body in `asked`, and the prompts that were `paid` for.
    """
    model = SimpleNamespace(reply=reply, asked=[], paid=[])

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            model.asked.append((self.headers, request))
            prompt = request["messages"][0]["content"]
            answer = model.reply(prompt) if self.path == "/v1/chat/completions" else error(404)
            if answer is None:
                self.close_connection = True
                return
            status, body, headers = completion(answer) if isinstance(answer, str) else answer
            model.paid += [prompt] * (status == 200)
            data = json.dumps(body).encode()
            self.send_response_only(status)
            for name, value in (
                headers | {"Content-Type": "application/json", "Content-Length": len(data)}
            ).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def handle_error(self, *arguments):
            pass  # a client may be killed

    with Server(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()


def answered_ids(folder):
    """The documents that have answers stored in this build."""
    return {key.document for _, key in answers._files(folder)}
