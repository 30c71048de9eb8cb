"""One chat completion from an OpenAI-compatible server, with retries."""

import errno
import itertools
import os
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

import msgspec
import openai

from webtext.pipeline.io.storage import retries
from webtext.pipeline.io.storage.retries import Unavailable, Unreachable
from webtext.schemas.errors import UsageError, WebtextError

KEY_VARIABLE = "OPENAI_API_KEY"
TRIES_AFTER_500 = 10  # about half a minute. Other faults can't be one document's, and get twelve minutes
LONGEST_MESSAGE = 300
SHORTEST_REAL_KEY = 16  # a shorter one, such as "EMPTY", may be an ordinary word of an answer

_TOO_LONG = re.compile(
    r"context[ _-]?(length|size|window)|too (long|large|many tokens)|maximum (model )?length"
    r"|(less|fewer) than \d+ tokens|max_new_tokens` must be",
    re.IGNORECASE,
)


class Refused(Exception):
    """The server gave no answer about this document, and may about others."""


class TooLong(Refused):
    """The request does not fit the model's context."""


class Failed(Refused):
    """The server failed on it, and may not the next time."""


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class Server:
    """Threads may share it. A fault that affects every document is a WebtextError or an OSError."""

    def __init__(self, url: str, model: str, *, max_tokens: int | None, temperature: float | None) -> None:
        self.url, self.model = _checked(url), model
        self.max_tokens, self.temperature = max_tokens, temperature
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{KEY_VARIABLE} holds a character that no key has")
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",  # a local server needs none, but the library does
            max_retries=0,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),  # documents go only where we said
        )
        self._rests = retries.Rests()
        self.is_stopped = False

    def complete(self, prompt: str) -> tuple[str, str | None]:
        """The answer, and why it ended."""
        body = self._send(self.url, prompt, itertools.count(1))
        try:
            choice = msgspec.json.decode(body, type=_Completion).choices[0]
        except (msgspec.DecodeError, UnicodeDecodeError, IndexError):
            raise Refused("what came back is no chat completion") from None
        content = choice.message.content or ""
        if len(self._key) >= SHORTEST_REAL_KEY:  # a gateway may give its error as the answer, which is stored
            content = self._without_key(content)
        return content, choice.finish_reason

    def stop(self) -> None:
        """Requests that are under way go on, and no other is sent."""
        self.is_stopped = True
        retries.give_up()

    @retries.patient
    def _send(self, url: str, prompt: str, server_errors: Iterator[int]) -> bytes:
        self._rests.wait(url, url)
        if self.is_stopped:
            raise Failed("stopped")
        try:
            return self._client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                max_tokens=openai.omit if self.max_tokens is None else self.max_tokens,
                temperature=openai.omit if self.temperature is None else self.temperature,
            ).content
        except openai.APIStatusError as error:
            self._rests.begin(url, retries.asked_pause(error.response.headers), f"HTTP {error.status_code}")
            raise self._explain(error, server_errors) from None
        except openai.APIConnectionError as error:
            cause = type(error.__cause__).__name__  # its message may quote a header
            kind = Unavailable if cause.startswith(("Read", "Write", "Remote")) else Unreachable
            raise kind(errno.EIO, f"no answer from the server ({cause})", url) from None

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def _explain(self, error: openai.APIStatusError, server_errors: Iterator[int]) -> Exception:
        status = error.status_code
        detail = error.body.get("message") if isinstance(error.body, dict) else None
        text = " ".join(f"HTTP {status}: {detail or error.response.text}".split())
        text = self._without_key(text)[:LONGEST_MESSAGE].rstrip(":.")
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(error.response.text)):
            return TooLong(text)
        if status == 500 and next(server_errors) >= TRIES_AFTER_500:
            return Failed(text)
        if status >= 500 or (status in (408, 409, 425, 429) and error.code != "insufficient_quota"):
            return Unavailable(errno.EIO, text, self.url)
        if status in (400, 422):
            return Refused(text)
        advice = {401: f"Set {KEY_VARIABLE}", 404: "Check --model, and --server, which usually ends in /v1"}
        return WebtextError(f"{self.url} answered {text}. {advice.get(status, '')}".rstrip())


def _checked(url: str) -> str:
    if re.search(r"[@?#]", url):
        raise UsageError(f"--server must hold no password or query: put the key in {KEY_VARIABLE}")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url.rstrip("/").removesuffix("/chat/completions")
    except ValueError:
        pass
    raise UsageError(f"--server must be an address such as http://localhost:8000/v1, not {url}")
