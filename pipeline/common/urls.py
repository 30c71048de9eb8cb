"""One spelling for each URL, and the id that all its spellings share.

>>> canonical("HTTPS://Example.com:443/a/../b?x=1&amp;utm_source=feed#top")
'https://example.com/b?x=1'
"""

import ipaddress
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, unquote

from xxhash import xxh3_128_hexdigest

from webtext.pipeline.common.ids import ID_LENGTH, make_id

MAX_URL_LENGTH = 8192  # servers refuse longer ones
SHOWN_LENGTH = 300  # of a link that is no URL, in the ledger

# Only those that never choose the page. `ref`, `source` and `s` sometimes do.
_TRACKING = re.compile(
    r"(?i:utm_\w*|fbclid|gclid|gclsrc|dclid|gbraid|wbraid|msclkid|yclid|twclid|ttclid|igshid|srsltid"
    r"|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi|__twitter_impression|ref_src|wt\.mc_id)"
    r"(?:=(?![^&#;?]*+[;?][^&#=]*+=)|[&#]|$)"  # not if it runs on into another, as in utm_id=1;page=2
)
# Most links are canonical up to their fragment, and this one match shows it.
_SAFE = r"A-Za-z0-9_~.,:@!$'()*+=/\-"
_FIELD = rf"(?!{_TRACKING.pattern})[{_SAFE}]++"
_PLAIN = re.compile(
    rf"(https?://[a-z0-9][a-z0-9.-]{{0,62}}+(?<!\.)/[{_SAFE}]*+(?:\?{_FIELD}(?:&{_FIELD})*+|))(?:#(?![!/])[!-~]*+|)"
).fullmatch
_PARTS = re.compile(
    r"(?:(?P<scheme>https?):[/\\]+|//|(?![^/?#]*@))(?:[^/\\?#]*@)?"
    r"(?P<host>\[[^\]/]*\]|[^/\\?#:@]+)(?::(?P<port>[0-9]{0,5}))?"
    r"(?P<path>[/\\][^?#]*)?(?:\?(?P<query>[^#]*))?(?:#(?P<route>[!/].+)|#.*)?",
    re.IGNORECASE,
)
_AUTHORITY = re.compile(r"\s*(?:[A-Za-z][\w+.-]*:[/\\]+|//)?(?:[^/\\?#]*@)?(\[[^\]/]*\]|[^/\\?#:\s]*)")
_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_TO_RESPELL = re.compile(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9_~.,:;@!$&'()*+=/?\[\]-]")
_ENTITY = re.compile(r"&(?:amp;|#0*38;|#[xX]0*26;)+")  # WordPress writes &#038;, which is no fragment
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_USER = re.compile(r"^(\s*(?:[A-Za-z][A-Za-z0-9+.-]*:)?//|(?=[^/?#@]*:))[^/?#]*@")
_BEFORE_LAST_AT = re.compile(r"^([A-Za-z][A-Za-z0-9+.-]*://)?.*@")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def canonical(spelling: str) -> str | None:
    """The URL in ASCII, with no user name or password. None if it is no web address.

    A fragment goes too, unless it starts with `!` or `/`: sites that run in the browser name pages so.
    """
    if len(spelling) > MAX_URL_LENGTH:
        return None
    if "&" in spelling:  # Reddit escapes these three, and people paste links that were escaped before
        spelling = _ENTITY.sub("&", spelling).replace("&lt;", "<").replace("&gt;", ">")
    if (plain := _PLAIN(spelling)) and "/." not in spelling and ".." not in spelling:
        return plain[1]
    spelling = spelling.strip()
    parts = None if _CONTROL.search(spelling) else _PARTS.fullmatch(spelling)
    if not parts:
        return None
    scheme, host, port, path, query, route = parts.groups("")
    host = canonical_host(host) or ""
    if not host or (port and not 0 < int(port) < 65536):
        return None
    if not scheme and not (port or "." in host or host == "localhost"):
        return None  # a bare word
    scheme = scheme.lower() or ("https" if port == "443" else "http")
    if port and int(port) != _DEFAULT_PORTS[scheme]:
        host = f"{host}:{int(port)}"
    path = without_dot_segments(_TO_RESPELL.sub(_respell, path.replace("\\", "/"))) or "/"
    if query:
        fields = _TO_RESPELL.sub(_respell, query).split("&")
        query = "&".join([field for field in fields if field and not _TRACKING.match(field)])
    url = f"{scheme}://{host}{path}?{query}" if query else f"{scheme}://{host}{path}"
    if route.strip("!/"):
        url += "#" + _TO_RESPELL.sub(_respell, route)
    return url if len(url) <= MAX_URL_LENGTH else None


def identify_all(spellings: Sequence[str]) -> tuple[list[str], list[str], list[bool]]:
    """Each link's id, its URL as the ledger shows it, and whether that is a web address."""
    found = list(map(canonical, spellings))
    # The scheme is left out, so http and https are one link. `make_id` would double the time this takes.
    ids = [
        xxh3_128_hexdigest(url.partition("//")[2].encode())[:ID_LENGTH] if url else make_id(_defused(text))
        for url, text in zip(found, spellings, strict=True)
    ]
    shown = [url or _defused(text)[:SHOWN_LENGTH] for url, text in zip(found, spellings, strict=True)]
    return ids, shown, list(map(bool, found))


def identify(spelling: str) -> tuple[str, str, bool]:
    (link,) = zip(*identify_all([spelling]), strict=True)
    return link


def link_id(spelling: str) -> str:
    return identify(spelling)[0]


def without_credentials(url: str) -> str:
    """`url` as it is spelt, less any user name and password."""
    return _USER.sub(r"\1", url) if "@" in url else url


@lru_cache(1 << 16)
def canonical_host(host: str) -> str | None:
    """Lower case and ASCII, with no final dot. None if it can't be a host."""
    try:
        if host.startswith("["):
            return None if "%" in host else f"[{ipaddress.IPv6Address(host[1:-1]).compressed}]"
        host = unquote(host)
        if not host.isascii():
            import idna

            labels = idna.uts46_remap(host, std3_rules=False).split(".")
            host = ".".join(
                label if label.isascii() else "xn--" + label.encode("punycode").decode() for label in labels
            )
    except ValueError:
        return None
    host = host.lower().removesuffix(".")
    return host if len(host) < 254 and _HOST.fullmatch(host) else None


def listed_domain(entry: str) -> str | None:
    """The domain in an entry of a user's list, however it is written.

    >>> listed_domain("https://Example.com/"), listed_domain("*.example.com"), listed_domain("example.com/a")
    ('example.com', 'example.com', None)
    """
    return canonical_host(entry.rpartition("://")[2].removesuffix("/").lstrip("*."))


def host_of(spelling: str) -> str:
    """The canonical host of any URL, even one that we could not fetch. Empty if it has none."""
    return canonical_host(_AUTHORITY.match(spelling)[1]) or ""  # type: ignore[index]  # it always matches


def host_and_path(url: str) -> tuple[str, str]:
    """Of a canonical URL, without port, query and fragment. An IPv6 address keeps its brackets."""
    _, _, host, path = url.split("/", 3)
    if ":" in host and not host.endswith("]"):
        host = host.rpartition(":")[0]
    return host, "/" + path.partition("?")[0].partition("#")[0]


@lru_cache(1 << 16)
def registrable_domain(host: str) -> str:
    """What one owner registered: `bbc.co.uk` for `news.bbc.co.uk`, and `blogspot.com` for all its blogs.

    An IP address, or a name with nothing below a public suffix, is its own domain.
    """
    host = host.lower().removesuffix(".")
    if ":" in host or not host.rpartition(".")[2][:1].isalpha():
        return host
    return _public_suffixes().privatesuffix(host) or host


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=True)  # a hosting platform's sites share its servers


def _defused(spelling: str) -> str:
    """For text that is no URL. It can't be parsed, so all before its last @ goes: it may be a password."""
    return _BEFORE_LAST_AT.sub(r"\1[removed]@", _CONTROL.sub("\ufffd", spelling.strip()))


def _respell(match: re.Match[str]) -> str:
    """Escapes what a URL can't hold, and unescapes what never needs it (RFC 3986, 6.2.2)."""
    text = match[0]
    return quote(bytes.fromhex(text[1:]) if len(text) == 3 else text, safe="")


def without_dot_segments(path: str) -> str:
    if "/." not in path:
        return path
    kept: list[str] = []
    segments = path.split("/")[1:]
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segments[-1] in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)
