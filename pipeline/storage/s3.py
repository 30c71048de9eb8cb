"""Amazon S3, and stores that speak its protocol."""

from collections.abc import Mapping
from typing import Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, IncompleteReadError, ResponseStreamingError

from webtext.pipeline.storage.base import File, Store

ATTEMPTS = 5

# boto3's arguments, by Beam's names for them less "s3_" or "aws_".
_ARGUMENTS = {
    "access_key_id": "aws_access_key_id",
    "secret_access_key": "aws_secret_access_key",
    "session_token": "aws_session_token",
    "endpoint_url": "endpoint_url",
    "region_name": "region_name",
    "api_version": "api_version",
    "verify": "verify",
}


class S3(Store):
    faults = (ClientError, BotoCoreError, Boto3Error, ValueError)

    def __init__(self, options: Mapping[str, Any]) -> None:
        arguments = {
            theirs: options.get(f"s3_{name}") or options.get(f"aws_{name}")
            for name, theirs in _ARGUMENTS.items()
        }
        plain = options.get("s3_disable_ssl") or options.get("aws_disable_ssl")
        config = Config(retries={"mode": "standard", "total_max_attempts": ATTEMPTS}, connect_timeout=10)
        with self.locating("s3://"):
            self._client = boto3.Session().client("s3", use_ssl=not plain, config=config, **arguments)

    def describe(self, path: str) -> File:
        with self.locating(path) as (bucket, key):
            head = self._client.head_object(Bucket=bucket, Key=key)
        return File(path, head["ContentLength"], head["ETag"])

    def starting_with(self, prefix: str) -> list[File]:
        with self.locating(prefix) as (bucket, key):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
            entries = [entry for page in pages for entry in page.get("Contents", ())]
        return [File(f"s3://{bucket}/{entry['Key']}", entry["Size"], entry["ETag"]) for entry in entries]

    def read(self, path: str, start: int, stop: int, attempts: int = ATTEMPTS) -> bytes:
        with self.locating(path) as (bucket, key):
            response = self._client.get_object(Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}")
            try:
                return response["Body"].read()
            except (IncompleteReadError, ResponseStreamingError):  # boto3 retries no body that breaks off
                if attempts == 1:
                    raise
        return self.read(path, start, stop, attempts - 1)

    def upload(self, path: str, file: BinaryIO) -> None:
        with self.locating(path) as (bucket, key):
            self._client.upload_fileobj(file, bucket, key)

    def replace(self, path: str, data: bytes, stamp: str | None) -> str:
        condition = {"IfMatch": stamp} if stamp else {"IfNoneMatch": "*"}
        with self.locating(path) as (bucket, key):
            return self._client.put_object(Bucket=bucket, Key=key, Body=data, **condition)["ETag"]

    def copy(self, source: str, target: str) -> None:
        with self.locating(target) as (bucket, key), self.locating(source) as (old_bucket, old_key):
            self._client.copy({"Bucket": old_bucket, "Key": old_key}, bucket, key)

    def delete(self, path: str) -> None:
        with self.locating(path) as (bucket, key):
            self._client.delete_object(Bucket=bucket, Key=key)

    def http_status(self, fault: Any) -> int | None:
        return (
            fault.response["ResponseMetadata"]["HTTPStatusCode"] if isinstance(fault, ClientError) else None
        )
