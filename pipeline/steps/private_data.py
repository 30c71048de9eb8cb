"""Replaces e-mail addresses and public IP addresses with ones that are reserved for examples."""

import ipaddress
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import regex

CONTEXT = 40  # characters on either side that may say what four dotted numbers are
FILE_TYPES = {"png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "js", "css", "service", "socket", "timer"}
COMMON_LABELS = {"com", "org", "net", "edu", "gov", "ac", "co"}
RESOLVERS = {"1.1.1.1", "1.0.0.1", "8.8.8.8", "8.8.4.4", "9.9.9.9", "4.2.2.2"}
SMALL = 32  # few addresses have only numbers below this, and most versions and section numbers do

_LETTER = r"\p{Latin}\p{Cyrillic}\p{Greek}\p{Mn}"  # not the scripts that set no space around an address
_AT = "(?:@|＠|%40)"
_NAMES_VERSION = regex.compile(
    r"(?i)(\b(versi[oó]ns?|versão|ver|v|releases?|build|revision|firmware|sections?|chapter|clause"
    r"|driver|fixed in|(upgrad|downgrad|updat)\w+ (from|to))|§|バージョン|版本|버전|версия)"
    r"[\s:=.\"'(]*(is |number |[\d.]+,? (to |and |or )?)?$"
    r"|\w[=<>~!]=$|\b(chrome|chromium|safari|firefox|edge?|opr|version)/$"
)
_NAMES_ADDRESS = regex.compile(
    r"(?i)\b(ips?|ipv4|address\w*|addr|inet|host\w*|\w*servers?|dns|gateway|proxy|ping|ssh|connect\w*"
    r"|log(in|on|ged)|password|blocked|banned|attack\w*|spam\w*|traffic|visitor|anonymous|адрес\w*)\b"
    r"|アドレス|地址|주소|//$|@$"
)
_NAMES_PRODUCT = regex.compile(
    r"(\b(?!(From|To|At|By|Via|User|Client)\b)\w*\p{Lu}\w* \(?|\b(kernel|linux) |[a-z][-_])$"
)


class Kind(NamedTuple):
    hint: str  # an RE2 pattern that rules out most texts at once
    # Starts at a fixed sign, which is quick to search for, and looks back for the group "head".
    pattern: regex.Pattern
    is_private: Callable[[regex.Match], bool]
    stand_in: str


def _is_email(match: regex.Match) -> bool:
    """Not "logo@2x.png", "git@github.com:name/repo" or the matrix product "x@self.weight"."""
    labels = match["domain"].lower().split(".")
    is_product = labels[0] in ("self", "np", "torch") or match.string.startswith("()", match.end())
    is_code = labels[-1] in FILE_TYPES or (is_product and COMMON_LABELS.isdisjoint(labels))
    return not is_code and match["head"] != "git"


def _is_public(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return parsed.is_global and not parsed.is_multicast


def _is_public_ipv4(match: regex.Match) -> bool:
    """Versions look the same, so the words around the numbers decide, and failing that their size."""
    numbers = [int(number) for number in (match["head"] + match[0]).split(".")]
    address = ".".join(map(str, numbers))
    if not _is_public(address) or match[0].endswith(".000"):  # "1.200.000.000 Menschen"
        return False
    start, end = match.start("head"), match.end()
    before = match.string[max(0, start - CONTEXT) : start]
    after = match.string[end : end + CONTEXT]
    is_heading = not before and max(numbers[1:]) < SMALL and regex.match(r"\.\s\w", after)
    if is_heading or _NAMES_VERSION.search(before):
        return False
    if address in RESOLVERS or regex.match(r":\d\d|/\d| port \d", after):
        return True
    names_address, names_product = _NAMES_ADDRESS.search(before), _NAMES_PRODUCT.search(before)
    if max(numbers[:2]) >= SMALL:
        return bool(numbers[1] or names_address or not names_product)  # but "Firefox 52.0.2.1" is a version
    if regex.match(r"[-+~]\w++(?!\.\d+\.\d+\.)", after):  # a package's revision, and no range of addresses
        return False
    if names_address and not regex.search(r"\w/$", before):  # "Server: nginx/1.9.7.1"
        return True
    return max(numbers) >= SMALL and not (numbers[1] < 10 and names_product)


KINDS = (
    Kind(
        rf"\S{_AT}\S",
        regex.compile(
            rf"{_AT}(?<=(?<![{_LETTER}0-9_]|(?:^|[\s(])@[\w.]{{0,64}})"  # "@name@host.social" is a handle
            rf"(?P<head>[{_LETTER}0-9_](?:[{_LETTER}0-9_%+'-]|(?<!\.)\.){{0,127}}){_AT})(?!\d+\.\d+\.\d)"
            rf"(?P<domain>(?:[{_LETTER}0-9-]{{1,63}}\.){{1,8}}(?:xn--[a-z0-9-]+|[{_LETTER}]{{2,63}}))"
        ),
        _is_email,
        "email@example.com",
    ),
    Kind(
        r"\d\.\d{1,3}\.\d{1,3}\.\d",
        regex.compile(
            r"\.(?<=(?<![0-9A-Za-z]|\d\.)(?P<head>\d{1,3})\.)\d{1,3}\.\d{1,3}\.\d{1,3}(?![0-9A-Za-z]|\.\d)",
            regex.ASCII,
        ),
        _is_public_ipv4,
        "192.0.2.1",
    ),
    Kind(
        r"[23][0-9a-fA-F]{3}:[0-9a-fA-F]{1,4}:",
        regex.compile(
            r":(?<=(?<![0-9a-z]|\b[0-9a-f]{1,4}:)(?P<head>[23][0-9a-f]{3}):)"
            r"[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4}){0,6}(?:::)?(?![0-9a-z])",
            regex.ASCII | regex.IGNORECASE,
        ),
        lambda match: _is_public(match["head"] + match[0]),
        "2001:db8::1",
    ),
)


def mask(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same strings, masked. Nulls stay null.

    >>> mask(pa.array(["Ask jo@uni.edu about 93.184.216.34, not @jo about v1.2.3.4"]))[0].as_py()
    'Ask email@example.com about 192.0.2.1, not @jo about v1.2.3.4'
    """
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    is_suspect = pc.match_substring_regex(texts, "|".join(kind.hint for kind in KINDS)).fill_null(False)
    split = pc.split_pattern(texts.filter(is_suspect), "\n")
    if not len(split):
        return texts
    lines = split.flatten()
    for kind in KINDS:  # only the lines with a hint become Python strings
        has_hint = pc.match_substring_regex(lines, kind.hint)
        masked = [_replace(line, kind) for line in lines.filter(has_hint).to_pylist()]
        lines = pc.replace_with_mask(lines, has_hint, pa.array(masked, texts.type))
    joined = pc.binary_join(pa.ListArray.from_arrays(split.offsets, lines), pa.scalar("\n", texts.type))
    return pc.replace_with_mask(texts, is_suspect, joined)


def _replace(text: str, kind: Kind) -> str:
    pieces: list[str] = []
    copied = 0
    for match in kind.pattern.finditer(text):
        if kind.is_private(match):
            pieces += text[copied : match.start("head")], kind.stand_in
            copied = match.end()
    return "".join([*pieces, text[copied:]])
