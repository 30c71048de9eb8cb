"""Data sets on the Hugging Face hub, named hf://datasets/OWNER/NAME[@REVISION]/PATH as in its own library."""

import errno
import json
import re
from typing import NamedTuple, NoReturn
from urllib.parse import quote, unquote

import requests
from huggingface_hub import constants, get_token

from webtext.pipeline.io.storage.base import File
from webtext.pipeline.io.storage.retries import patient
from webtext.pipeline.io.storage.web import Web
from webtext.schemas.errors import UsageError

_HUB_PATH = re.compile(r"(hf://datasets/([^/@]+/[^/@]+)(?:@(refs/(?:convert|pr)/[^/]+|[^/]+))?)(?:/(.*))?")


class _Place(NamedTuple):
    root: str  # the start of the path, as the user spelt it
    data_set: str
    revision: str  # escaped for a URL
    inside: str


class Hub(Web):
    """The token goes to the hub alone: the client drops it at a redirect to another host."""

    def __init__(self) -> None:
        super().__init__(self._address)
        self._endpoint, self._token = constants.ENDPOINT.rstrip("/"), get_token()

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
        if token and not token.startswith(f"{self._endpoint}/"):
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

    def _version(self, response: requests.Response) -> str:
        return _content_hash(response) or super()._version(response)

    def _is_replaced(self, response: requests.Response, stamp: str | None) -> bool:
        """A file has two hashes, Git's and that of its content, which differ in length."""
        found = _content_hash(response)
        return bool(stamp and len(found) == len(stamp) and found != stamp)

    def _credentials(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}"} if self._token else {}

    def _refuse(self, status: int, path: str) -> NoReturn:
        if status in (401, 403):
            advice = "set HF_TOKEN or run `hf auth login`, with an account that may read it"
            raise OSError(errno.EACCES, f"the data set is private, gated or misspelt: {advice}", path)
        super()._refuse(status, path)


def _parse(path: str) -> _Place:
    if not (parts := _HUB_PATH.fullmatch(path)):
        raise UsageError(f"{path} must be hf://datasets/OWNER/NAME, and then a file, folder or pattern")
    root, data_set, revision, inside = parts.groups("")
    revision = "refs/convert/parquet" if revision == "~parquet" else unquote(revision)
    return _Place(root, data_set, quote(revision or "main", safe=""), inside)


def _content_hash(response: requests.Response) -> str:
    """The hub gives it with its redirect to the file."""
    return (response.history or [response])[0].headers.get("X-Linked-ETag", "").strip('"')
