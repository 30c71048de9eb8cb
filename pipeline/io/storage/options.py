"""The options that say how to reach object stores. Each holds for all buckets, or names one:

>>> given, rest = split_off(["--s3_endpoint_url", "s3://out=https://r2", "--s3_anonymous", "s3://in", "-x"])
>>> of_bucket(given, "s3://in"), of_bucket(given, "s3://out"), rest
({'anonymous': 'true'}, {'endpoint_url': 'https://r2'}, ['-x'])
"""

import re
from collections.abc import Mapping, Sequence

from webtext.schemas.errors import UsageError

KEYS = ("access_key_id", "secret_access_key", "session_token")
_VALUES = {
    "s3": (*KEYS, "profile", "endpoint_url", "region_name", "api_version", "verify"),
    "gs": ("billing_project",),
}
_FLAGS = {"s3": ("anonymous", "requester_pays", "disable_ssl"), "gs": ("anonymous",)}
_OPTION = re.compile(r"--(s3|aws|gs)_(\w+)(?:=(.*))?", re.DOTALL)  # Beam has both "s3" and "aws"
_FOR_BUCKET = re.compile(r"((?:s3|gs)://[\w.-]+)/?(?:=(.*))?", re.DOTALL)


def split_off(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The stores' options, and the other arguments. Beam must not see the former: its workers log all."""
    options, rest, waiting = {}, [], list(reversed(arguments))
    while waiting:
        option = _OPTION.fullmatch(argument := waiting.pop())
        scheme, name, value = option.groups() if option else ("", "", None)
        scheme = scheme.replace("aws", "s3")
        is_flag = name in _FLAGS.get(scheme, ())
        if not is_flag and name not in _VALUES.get(scheme, ()):
            rest.append(argument)
            continue
        if value is None and waiting and not waiting[-1].startswith("--"):
            value = waiting.pop()
        place = f"{scheme}://"
        if bucket := _FOR_BUCKET.fullmatch(value or ""):
            place, value = bucket.groups()
        if is_flag:
            value = (value or "true").lower()
        if value is None or (is_flag and value not in ("true", "false")):
            wanted = f"nothing or a bucket, as in {scheme}://my-bucket" if is_flag else "one argument"
            raise UsageError(f"--{scheme}_{name}: expected {wanted}")
        options[f"{place} {name}"] = value
    return options, rest


def of_bucket(options: Mapping[str, str], bucket: str) -> dict[str, str]:
    """Those that hold for a bucket such as "s3://name". One with credentials of its own gets no others."""
    general, own = (
        {key.removeprefix(start): value for key, value in options.items() if key.startswith(start)}
        for start in (f"{bucket.partition('://')[0]}:// ", f"{bucket} ")
    )
    credentials = {*KEYS, "profile", "anonymous"}
    if credentials & own.keys():
        general = {name: value for name, value in general.items() if name not in credentials}
    return general | own
