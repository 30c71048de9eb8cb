"""Amazon S3, and stores that speak its protocol."""

import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from webtext.pipeline.io.storage.base import CONNECTIONS, SECONDS_TO_CONNECT, SECONDS_TO_STALL, File, Store
from webtext.pipeline.io.storage.options import KEYS
from webtext.pipeline.io.storage.retries import patient

LARGEST_SINGLE_PUT = 256 << 20
_IN_PARTS = TransferConfig(multipart_threshold=LARGEST_SINGLE_PUT, multipart_chunksize=32 << 20)


class S3(Store):
    faults = (exceptions.ClientError, exceptions.BotoCoreError, Boto3Error, ValueError)
    network_faults = (
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        exceptions.CredentialRetrievalError,
    )

    def __init__(self, options: Mapping[str, str]) -> None:
        config = Config(
            retries={"mode": "standard", "total_max_attempts": 2},  # spares a large upload a fresh start
            connect_timeout=SECONDS_TO_CONNECT,
            read_timeout=SECONDS_TO_STALL,
            max_pool_connections=CONNECTIONS,
            **({"signature_version": UNSIGNED} if options.get("anonymous") == "true" else {}),
        )
        verify = options.get("verify") or None  # true, false, or a file of certificates
        with self.locating("s3://"):
            self._client = boto3.Session(profile_name=options.get("profile") or None).client(
                "s3",
                config=config,
                use_ssl=options.get("disable_ssl") != "true",
                verify={"true": True, "false": False}.get(str(verify).lower(), verify),
                **{
                    name: options.get(name) or None for name in ("endpoint_url", "region_name", "api_version")
                },
                **{f"aws_{name}": options.get(name) or None for name in KEYS},
            )
        if options.get("requester_pays") == "true":
            self._client.meta.events.register("before-call.s3", _agree_to_pay)

    @patient
    def describe(self, path: str) -> File:
        with self.locating(path) as (bucket, key):
            head = self._client.head_object(Bucket=bucket, Key=key)
        return File(path, head["ContentLength"], head["ETag"])

    @patient
    def page(self, prefix: str, token: str | None) -> tuple[list[File], str | None]:
        with self.locating(prefix) as (bucket, key):
            page = self._client.list_objects_v2(Bucket=bucket, Prefix=key, **_given(ContinuationToken=token))
        entries = page.get("Contents", ())
        files = [File(f"s3://{bucket}/{entry['Key']}", entry["Size"], entry["ETag"]) for entry in entries]
        return files, page.get("NextContinuationToken")

    @patient
    def read(self, path: str, span: range | None, stamp: str | None) -> bytes:
        wanted = _given(Range=span and f"bytes={span.start}-{span.stop - 1}", IfMatch=stamp)
        with self.locating(path) as (bucket, key):
            return self._client.get_object(Bucket=bucket, Key=key, **wanted)["Body"].read()

    @patient
    def upload(self, path: str, file: BinaryIO) -> None:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        with self.locating(path) as (bucket, key):
            if size < LARGEST_SINGLE_PUT:
                self._client.put_object(Bucket=bucket, Key=key, Body=file)
            else:
                self._client.upload_fileobj(file, bucket, key, Config=_IN_PARTS)

    @patient
    def replace(self, path: str, data: bytes, stamp: str | None) -> str:
        condition = {"IfMatch": stamp} if stamp else {"IfNoneMatch": "*"}
        with self.locating(path) as (bucket, key):
            return self._client.put_object(Bucket=bucket, Key=key, Body=data, **condition)["ETag"]

    @patient
    def copy(self, source: str, target: str) -> None:
        with self.locating(target) as (bucket, key), self.locating(source) as (old_bucket, old_key):
            self._client.copy({"Bucket": old_bucket, "Key": old_key}, bucket, key, Config=_IN_PARTS)

    @patient
    def delete(self, path: str) -> None:
        with self.locating(path) as (bucket, key):
            self._client.delete_object(Bucket=bucket, Key=key)

    def http_status(self, fault: Any) -> int | None:
        if not isinstance(fault, exceptions.ClientError):
            return None
        # S3 reports a slow upload with 400, and a copy that failed midway with 200.
        codes = {"RequestTimeout": 408, "InternalError": 500, "SlowDown": 503}
        return codes.get(
            fault.response["Error"].get("Code"), fault.response["ResponseMetadata"]["HTTPStatusCode"]
        )


def _given(**arguments: object) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value}


def _agree_to_pay(params: dict[str, Any], **_: object) -> None:
    params["headers"]["x-amz-request-payer"] = "requester"
