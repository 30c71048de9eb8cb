"""Google Cloud Storage."""

import os
from typing import Any, BinaryIO

from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError
from google.cloud.storage import Blob, Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from requests import RequestException

from webtext.pipeline.storage.base import File, Store


class Gcs(Store):
    faults = (GoogleAPIError, GoogleAuthError, DataCorruption, InvalidResponse, RequestException, ValueError)

    def __init__(self) -> None:
        with self.locating("gs://"):
            emulated = "STORAGE_EMULATOR_HOST" in os.environ
            self._client = Client.create_anonymous_client() if emulated else Client(project=None)

    def describe(self, path: str) -> File:
        with self.locating(path) as place:
            (blob := self._blob(*place)).reload()
        return File(path, blob.size, str(blob.generation))

    def starting_with(self, prefix: str) -> list[File]:
        with self.locating(prefix) as (bucket, key):
            blobs = list(self._client.list_blobs(bucket, prefix=key))
        return [File(f"gs://{bucket}/{blob.name}", blob.size, str(blob.generation)) for blob in blobs]

    def read(self, path: str, start: int, stop: int) -> bytes:
        with self.locating(path) as place:
            blob = self._blob(*place)
            return blob.download_as_bytes(start=start, end=stop - 1, raw_download=True, checksum=None)

    def upload(self, path: str, file: BinaryIO) -> None:
        with self.locating(path) as place:
            self._blob(*place).upload_from_file(file, size=file.seek(0, os.SEEK_END), rewind=True)

    def replace(self, path: str, data: bytes, stamp: str | None) -> str:
        with self.locating(path) as place:
            (blob := self._blob(*place)).upload_from_string(data, if_generation_match=int(stamp or 0))
        return str(blob.generation)

    def copy(self, source: str, target: str) -> None:
        with self.locating(target) as new_place, self.locating(source) as old_place:
            old, new = self._blob(*old_place), self._blob(*new_place)
            token = new.rewrite(old)[0]
            while token:  # a large object takes several calls
                token = new.rewrite(old, token=token)[0]

    def delete(self, path: str) -> None:
        with self.locating(path) as place:
            self._blob(*place).delete()

    def http_status(self, fault: Any) -> int | None:
        return getattr(fault, "code", None)

    def _blob(self, bucket: str, key: str) -> Blob:
        return self._client.bucket(bucket).blob(key)
