"""Data sets on the Hugging Face hub, named hf://datasets/OWNER/NAME[@REVISION]/PATH as in its own library."""

import errno
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, NoReturn
from urllib.parse import quote, unquote, urlsplit

import requests
from huggingface_hub import constants, get_token

from webtext.pipeline.io.storage.base import File, without_passwords
from webtext.pipeline.io.storage.retries import Unavailable, patient
from webtext.pipeline.io.storage.web import Web
from webtext.schemas.errors import UsageError

_HUB_PATH = re.compile(r"(hf://datasets/([^/@]+/[^/@]+)(?:@(refs/(?:convert|pr)/[^/]+|[^/]+))?)(?:/(.*))?")


class _Place(NamedTuple):
    root: str  # the start of the path, as the user spelt it
    data_set: str
    revision: str  # escaped for a URL
    inside: str


class Hub(Web):
    """The hub limits requests, and redirects to a CDN that does not. The token goes to the hub alone."""

    def __init__(self) -> None:
        super().__init__(self._address)
        self._endpoint = constants.ENDPOINT.rstrip("/")
        self._signed: dict[tuple[str, str | None], str] = {}  # the CDN's address, by path and stamp

    def describe(self, path: str) -> File:
        if not _parse(path).inside:
            raise FileNotFoundError(errno.ENOENT, "it is a whole data set", path)
        return super().describe(path)

    @patient
    def page(self, prefix: str, token: str | None) -> tuple[list[File], str | None]:
        root, data_set, revision, inside = _parse(prefix)
        folder = (
            f"{self._endpoint}/api/datasets/{data_set}/tree/{revision}/{quote(inside.rpartition('/')[0])}"
        )
        if token and not self._is_hub(token):
            raise OSError(errno.EIO, "the hub's list of files goes on at another host", prefix)
        try:
            with self._get(prefix, token or f"{folder.rstrip('/')}?recursive=true") as response:
                entries = json.loads(response.raw.read(decode_content=True))
        except FileNotFoundError:
            return [], None
        files = [
            File(f"{root}/{entry['path']}", entry["size"], (entry.get("lfs") or entry)["oid"])
            for entry in entries
            if entry["type"] == "file" and entry["path"].startswith(inside)
        ]
        return files, response.links.get("next", {}).get("url")

    def _address(self, path: str) -> str:
        _, data_set, revision, inside = _parse(path)
        return f"{self._endpoint}/datasets/{data_set}/resolve/{revision}/{quote(inside)}"

    @contextmanager
    def _get_version(self, path: str, span: range | None, stamp: str | None) -> Iterator[requests.Response]:
        """Asks the hub once for each version of a file, and again only if the CDN's address fails."""
        if not (address := self._signed.get((path, stamp))):
            with super()._get_version(path, span, stamp) as response:
                if stamp and not self._is_hub(response.url):
                    self._signed[path, stamp] = response.url
                yield response
            return
        try:
            with self._get(path, address, span) as response:
                yield response
        except OSError as fault:
            if isinstance(fault, Unavailable) and fault.errno == errno.EIO:
                raise
            self._signed.pop((path, stamp), None)  # it was refused, and so may have expired
            raise Unavailable(errno.EIO, fault.strerror, path) from None

    def _is_hub(self, address: str) -> bool:
        return urlsplit(address)[:2] == urlsplit(self._endpoint.lower())[:2]

    def _version(self, response: requests.Response) -> str:
        return _content_hash(response) or super()._version(response)

    def _is_replaced(self, response: requests.Response, stamp: str | None) -> bool:
        """A file has two hashes, Git's and that of its content, which differ in length."""
        found = _content_hash(response)
        return bool(stamp and len(found) == len(stamp) and found != stamp)

    def _credentials(self, address: str) -> dict[str, str]:
        token = self._is_hub(address) and get_token()  # each time, since it may have been renewed
        return {"Authorization": f"Bearer {token}"} if token else {}

    def _refuse(self, response: requests.Response, path: str) -> NoReturn:
        status, code = response.status_code, response.headers.get("X-Error-Code")
        if code == "RevisionNotFound":
            _, data_set, revision, _ = _parse(path)
            raise UsageError(f"{path}: {data_set} has no branch, tag or commit named {unquote(revision)}")
        if code in ("RepoNotFound", "GatedRepo") or (status in (401, 403) and self._is_hub(response.url)):
            advice = "set HF_TOKEN or run `hf auth login`, with an account that may read it"
            raise OSError(errno.EACCES, f"the data set is private, gated or misspelt: {advice}", path)
        if status in (401, 403):
            cdn = urlsplit(response.url).hostname
            raise Unavailable(errno.EACCES, f"the hub allows it, but its CDN {cdn} answered {status}", path)
        super()._refuse(response, path)

    def _why_unreachable(self, fault: requests.RequestException) -> str:
        address = self._endpoint if fault.request is None else str(fault.request.url)
        place = f"the hub's CDN {urlsplit(address).hostname}"
        if self._is_hub(address):
            place = f"the hub at {without_passwords(self._endpoint)}"
        return f"{place} could not be reached ({super()._why_unreachable(fault)}): check the network or proxy"


def _parse(path: str) -> _Place:
    if not (parts := _HUB_PATH.fullmatch(path)):
        raise UsageError(f"{path} must be hf://datasets/OWNER/NAME, and then a file, folder or pattern")
    root, data_set, revision, inside = parts.groups("")
    revision = "refs/convert/parquet" if revision == "~parquet" else unquote(revision)
    return _Place(root, data_set, quote(revision or "main", safe=""), inside)


def _content_hash(response: requests.Response) -> str:
    """The hub gives it with its redirect to the file."""
    return (response.history or [response])[0].headers.get("X-Linked-ETag", "").strip('"')
