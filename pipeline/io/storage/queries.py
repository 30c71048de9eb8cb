"""Keeps the query of an input's web address out of its path, since it may be a signature or a token.

Paths reach messages, keys and private/. So a query travels with the stores' credentials, which reach none.
"""

import hashlib
import re
from collections.abc import Mapping

# Those of S3, GCS, CloudFront and Azure. They change with each signing, while the file stays the same.
_SIGNING = re.compile(
    r"(?:x-(?:amz|goog)-[\w-]+|awsaccesskeyid|googleaccessid|key-pair-id|policy|signature|expires"
    r"|(?:\w+_)?token|sig|s[eiprstv]|sip|spr|srt|sk(?:oid|tid|[estv]))=",
    re.IGNORECASE,
)


def split_off(address: str, options: dict[str, str]) -> str:
    """The path for an address, whose query is added to `options`. What may choose the file leaves a hash.

    >>> split_off("https://a.example/b.jsonl?Expires=7&Signature=x", {})
    'https://a.example/b.jsonl'
    >>> split_off("https://a.example/get?file=1", {}) == split_off("https://a.example/get?file=2", {})
    False
    """
    bare, _, query = address.partition("#")[0].partition("?")
    if not query:
        return address
    choosing = "&".join(field for field in query.split("&") if not _SIGNING.match(field))
    path = f"{bare}#{_hash(choosing)}" if choosing else bare
    if options.setdefault(f"{path} query", query) != query:  # so the token chooses the file after all
        path = f"{bare}#{_hash(query)}"
        options[f"{path} query"] = query
    return path


def address_of(path: str, options: Mapping[str, str]) -> str:
    query = options.get(f"{path} query")
    return f"{path.partition('#')[0]}?{query}" if query else path


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]
