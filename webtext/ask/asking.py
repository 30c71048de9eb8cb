"""Sends the requests that have no stored answer, side by side, and stores each answer as it arrives."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from webtext.ask.documents import Document
from webtext.ask.prompt import Prompt, cut
from webtext.ask.server import Failed, Refused, Server, TooLong
from webtext.pipeline.common.ids import make_id
from webtext.pipeline.corpus.answers import Answer, AnswerStore, Key
from webtext.schemas.errors import WebtextError
from webtext.terminal import tell

BYTES_PER_TOKEN = 4  # roughly: the server's tokenizer is not known
LEAST_CHARACTERS = 200  # of a document. If the model can't take so many, the prompt is at fault
MOST_REFUSED_IN_A_ROW = 100


class Request(NamedTuple):
    key: Key
    text: str  # masked, and cut to the user's limit
    url: str | None


class Plan(NamedTuple):
    documents: int
    due: set[str]  # the digests of the requests to send
    tokens: int


class Asker:
    def __init__(self, server: Server, store: AnswerStore, prompt: Prompt, most_characters: int) -> None:
        self._server, self._store = server, store
        self._prompt, self._most_characters = prompt, most_characters
        self.refusals: dict[str, Refused] = {}  # by request
        self._refused_in_a_row = 0

    def answer_to(self, document: Document) -> Answer | None:
        key = self._request(document).key
        if answer := self._store.find(key.request):
            self._store.link(key)
        return answer

    def plan(self, documents: Iterable[Document]) -> Plan:
        count, due, size = 0, set(), 0
        for document in documents:
            count += 1
            key, text, _ = self._request(document)
            if key.request not in due and self._is_due(self._store.find(key.request)):
                due.add(key.request)
                size += len(self._prompt.about(text).encode())
        return Plan(count, due, size // BYTES_PER_TOKEN)

    def send(
        self, documents: Iterable[Document], due: set[str], at_once: int, advance: Callable[[], None]
    ) -> None:
        """Requests that the server failed on are sent again, for as long as each round answers some."""
        while due:
            self._in_threads(self._requests(documents, set(due)), at_once, advance)
            failed = {request for request in due if isinstance(self.refusals.get(request), Failed)}
            due = failed if len(failed) < len(due) else set()

    def _request(self, document: Document) -> Request:
        """The digest leaves out the server's address, which may change while the model stays."""
        text = cut(document.masked, self._most_characters)
        asked = self._server.model, self._server.temperature, self._prompt.about(text)
        digest = hashlib.sha256(msgspec.json.encode(asked)).hexdigest()[:32]
        return Request(Key(document.id, make_id(document.text), digest), text, document.url)

    def _is_due(self, stored: Answer | None) -> bool:
        """An answer that reached its token limit is asked for again only with a higher one."""
        if stored is None or stored.is_aborted:
            return True
        old, new = stored.max_tokens, self._server.max_tokens
        return stored.finish_reason == "length" and old != new and not (old and new and new < old)

    def _requests(self, documents: Iterable[Document], due: set[str]) -> Iterator[Request]:
        for request in map(self._request, documents):
            if request.key.request in due:
                due.remove(request.key.request)
                yield request

    def _in_threads(self, requests: Iterator[Request], count: int, advance: Callable[[], None]) -> None:
        """Daemon threads, so that a second Ctrl-C need not wait for a slow answer."""
        lock, ended, errors = threading.Lock(), [threading.Event() for _ in range(count)], []

        def work(end: threading.Event) -> None:
            try:
                while not self._server.is_stopped:
                    with lock:
                        request = next(requests, None)
                    if request is None:
                        break
                    self._send_one(request, advance)
            except Exception as error:
                errors.append(error)
                self._server.stop()
            finally:
                end.set()

        for end in ended:
            threading.Thread(target=work, args=[end], daemon=True).start()
        try:
            all(end.wait() for end in ended)
        except KeyboardInterrupt:
            self._server.stop()
            tell("Waiting to store the answers that are under way. Press Ctrl-C again to drop them.")
            all(end.wait() for end in ended)
            raise
        if errors:
            raise errors[0]

    def _send_one(self, request: Request, advance: Callable[[], None]) -> None:
        try:
            self._store.save(request.key, self._ask(request.text, request.url))
        except Refused as refusal:
            self.refusals[request.key.request] = refusal.with_traceback(None)
            self._refused_in_a_row += 1
            if self._refused_in_a_row >= MOST_REFUSED_IN_A_ROW:
                raise WebtextError(
                    f"{MOST_REFUSED_IN_A_ROW} requests in a row got no answer: {refusal}"
                ) from None
        else:
            self.refusals.pop(request.key.request, None)
            self._refused_in_a_row = 0
            advance()

    def _ask(self, text: str, url: str | None) -> Answer:
        """A document that does not fit the model's context is shortened until it does."""
        while True:
            try:
                content, finish_reason = self._server.complete(self._prompt.about(text))
                return Answer(content, finish_reason, self._server.max_tokens, len(text), url)
            except TooLong:
                if len(text) < LEAST_CHARACTERS:
                    raise
                text = cut(text, len(text) * 2 // 3)
