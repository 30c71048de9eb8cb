"""Google Cloud Storage."""

import os
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any, BinaryIO

from google.api_core.exceptions import GoogleAPIError, RetryError
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud.storage import Blob, Bucket, Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY
from requests import RequestException
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from webtext.pipeline.io.storage.base import CONNECTIONS, SECONDS_TO_CONNECT, SECONDS_TO_STALL, File, Store
from webtext.pipeline.io.storage.retries import patient

CHUNK_BYTES = 8 << 20  # of an upload. The client's own chunks are of 100 MiB
SECONDS_TO_SEND = 180  # a chunk: enough for 32 uploads that share a line of 20 Mbit/s


class Gcs(Store):
    faults = (GoogleAPIError, GoogleAuthError, InvalidResponse, ValueError)
    network_faults = (
        RequestException,
        HTTPError,
        HTTPException,
        ConnectionError,
        TransportError,
        DataCorruption,
        RetryError,
    )

    def __init__(self, options: Mapping[str, str]) -> None:
        self._billing_project = options.get("billing_project")
        # The client's own retries pass over some calls, and end in silence after two minutes.
        self._once: dict[str, Any] = {"retry": None, "timeout": (SECONDS_TO_CONNECT, SECONDS_TO_STALL)}
        with self.locating("gs://"):
            anonymous = "STORAGE_EMULATOR_HOST" in os.environ or options.get("anonymous") == "true"
            self._client = Client.create_anonymous_client() if anonymous else Client(project=None)
        self._client._http.mount("https://", HTTPAdapter(pool_maxsize=CONNECTIONS))  # it would keep only ten

    @patient
    def describe(self, path: str) -> File:
        with self.locating(path) as place:
            (blob := self._blob(*place)).reload(**self._once)
        return File(path, blob.size, str(blob.generation))

    @patient
    def page(self, prefix: str, token: str | None) -> tuple[list[File], str | None]:
        with self.locating(prefix) as (bucket, key):
            listing = self._bucket(bucket).list_blobs(prefix=key, page_token=token, **self._once)
            blobs = list(next(listing.pages))
        files = [File(f"gs://{bucket}/{blob.name}", blob.size, str(blob.generation)) for blob in blobs]
        return files, listing.next_page_token

    @patient
    def read(self, path: str, span: range | None, stamp: str | None) -> bytes:
        bounds = {"start": span.start, "end": span.stop - 1} if span else {}
        with self.locating(path) as place:
            return self._blob(*place).download_as_bytes(
                raw_download=True,
                checksum=None,
                if_generation_match=stamp and int(stamp),
                **bounds,
                **self._once,
            )

    @patient
    def upload(self, path: str, file: BinaryIO) -> None:
        size = file.seek(0, os.SEEK_END)
        retry = DEFAULT_RETRY if size > CHUNK_BYTES else None  # it repeats a chunk, and we the whole file
        with self.locating(path) as (bucket, key):
            blob = self._bucket(bucket).blob(key, chunk_size=CHUNK_BYTES)
            # The time to connect also limits the time to send.
            blob.upload_from_file(file, size=size, rewind=True, retry=retry, timeout=SECONDS_TO_SEND)

    @patient
    def replace(self, path: str, data: bytes, stamp: str | None) -> str:
        with self.locating(path) as place:
            blob = self._blob(*place)
            blob.upload_from_string(data, if_generation_match=int(stamp or 0), **self._once)
        return str(blob.generation)

    @patient
    def copy(self, source: str, target: str) -> None:
        with self.locating(target) as new_place, self.locating(source) as old_place:
            old, new = self._blob(*old_place), self._blob(*new_place)
            token = new.rewrite(old, **self._once)[0]
            while token:  # a large object takes several calls
                token = new.rewrite(old, token=token, **self._once)[0]

    @patient
    def delete(self, path: str) -> None:
        with self.locating(path) as place:
            self._blob(*place).delete(**self._once)

    def http_status(self, fault: Any) -> int | None:
        if isinstance(fault, InvalidResponse):
            return fault.response.status_code
        return getattr(fault, "code", None)

    def _bucket(self, name: str) -> Bucket:
        return self._client.bucket(name, user_project=self._billing_project)

    def _blob(self, bucket: str, key: str) -> Blob:
        return self._bucket(bucket).blob(key)
