"""Masks what a URL can give away: tokens, signatures, session ids, passwords and e-mail addresses.

>>> mask_secrets(pa.array(["https://a.org/p?id=7&access_token=s3cret&to=jo%40b.org"]))[0].as_py()
'https://a.org/p?id=7&access_token=MASKED&to=MASKED'
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.secret_forms import SECRET_NAME, TOKEN, TOKEN_HINT, WEBHOOK, WEBHOOK_HINT
from webtext.schemas.columns import with_column

MASKED = "MASKED"
COLUMNS = ("url", "final_url", "source_id", "detail")

# These names often choose the page, as in sid=1234 or key=C-major, so only a random value is masked.
_DOUBTFUL_NAME = re.compile(r"(key|sid|code|hash|ticket|nonce|state|policy|^[sk]|^hdnts|^key-pair-id)$", re.I)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).*[A-Za-z0-9]{16}|[0-9a-fA-F-]{32}|(?=.*\d)(?=.*[A-Z])\S{20}")
_PARAMETER = re.compile(r"((?:^|[?&;#/])([\w.\[\]-]{1,64})=)([^&;#?\s]+)")
_ESCAPED_PARAMETER = re.compile(
    r"(%(?:25)?(?:3F|26|3B)([\w.-]{1,64})%(?:25)?3D)"
    r"((?:(?!%(?:25)?2[36])[^&;#\s])+)",
    re.I,
)
_SECRETS = re.compile(
    r"(?:(?<=://)|(?<=%2F%2F))[^/\s?#&@]{1,256}(?=@|%40)(?<!MASKED)"  # a user and a password
    f"|(?-i:{TOKEN})|{WEBHOOK}"
    r"|(?<=/\([SF]\()[\w-]{16,}(?=\)\)/)"  # ASP.NET's session without cookies
    # An address, but not logo@2x.png.
    r"|(?<![\w.+-])[\w.+-](?:[\w.+-]|%2B){0,127}+(?:@|%(?:25)?40)(?<!://MASKED@)"
    r"(?!example\.com\b)(?:[A-Za-z0-9-]{1,63}\.){1,8}"
    r"(?!(?:png|jpe?g|gif|svg|webp|js|css|html?|txt|md)\b)[A-Za-z]{2,}(?![A-Za-z0-9])",
    re.IGNORECASE,
)
HINT = rf"[=@]|(?i:%(25)?(3D|40))|/\([SF]\(|{TOKEN_HINT}|{WEBHOOK_HINT}"


def mask_secrets(urls: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Nulls stay null. A second call changes nothing."""
    urls = urls.combine_chunks() if isinstance(urls, pa.ChunkedArray) else urls
    is_suspect = pc.match_substring_regex(urls, HINT).fill_null(False)
    if not is_suspect.true_count:
        return urls
    masked = pa.array(map(mask_url, urls.filter(is_suspect).to_pylist()), urls.type)
    return pc.replace_with_mask(urls, is_suspect, masked)


def mask_url(url: str) -> str:
    url = _PARAMETER.sub(_mask_parameter, _ESCAPED_PARAMETER.sub(_mask_parameter, url))
    return _SECRETS.sub(MASKED, url)


def publishable(rows: pa.Table) -> pa.Table:
    """Links, documents or verdicts as they may leave private/."""
    for name in set(COLUMNS) & set(rows.column_names):
        rows = with_column(rows, rows.schema.field(name), mask_secrets(rows[name]))
    return rows


def _mask_parameter(match: re.Match[str]) -> str:
    start, name, value = match.groups()
    is_secret = SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and _RANDOM.match(value[:200]))
    return start + MASKED if is_secret else match[0]
