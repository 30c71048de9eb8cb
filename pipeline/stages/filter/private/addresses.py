"""Public IP addresses. Their replacements are reserved for examples."""

import ipaddress

import regex

from webtext.pipeline.common.lazy_regex import lazy_regex
from webtext.pipeline.common.secret_forms import ESCAPE
from webtext.pipeline.stages.filter.private.kind import Kind

CONTEXT = 40  # characters on either side that may say what four dotted numbers are
# Of Google, Cloudflare, Quad9, OpenDNS, Level 3, AdGuard, Yandex, AliDNS and 114DNS.
_RESOLVERS = """
    8.8.8.8 8.8.4.4 2001:4860:4860::8888 2001:4860:4860::8844 1.1.1.1 1.0.0.1 1.1.1.2 1.0.0.2 1.1.1.3
    1.0.0.3 2606:4700:4700::1111 2606:4700:4700::1001 9.9.9.9 9.9.9.10 9.9.9.11 149.112.112.112 2620:fe::fe
    2620:fe::9 208.67.222.222 208.67.220.220 208.67.222.123 208.67.220.123 2620:119:35::35 2620:119:53::53
    4.2.2.1 4.2.2.2 94.140.14.14 94.140.15.15 77.88.8.8 77.88.8.1 223.5.5.5 223.6.6.6 114.114.114.114
"""
RESOLVERS = set(map(ipaddress.ip_address, _RESOLVERS.split()))
SMALL = 32  # few addresses have only numbers below this, and most versions and section numbers do

_OBJECT_IDENTIFIER = lazy_regex(r"(2\.5\.(4|6|13|18|21|29)|1\.3\.(6|14|36|101|132)|2\.23\.(42|133|140))\.\d+")
_NAMES_VERSION = lazy_regex(
    r"(?i)(\b(versi[oó]ns?|versão|ver|v|releases?|build|revision|firmware|sections?|chapter|clause"
    r"|oids?|object identifier|driver|fixed in|(upgrad|downgrad|updat)\w+ (from|to))"
    r"|§|バージョン|版本|버전|версия)"
    r"[\s:=.\"'(]*(is |number |[\d.]+,? (to |and |or )?)?$"
    r"|\w[=<>~!]=$|\b(chrome|chromium|safari|firefox|edge?|opr|version)/$"
)
_NAMES_ADDRESS = lazy_regex(
    r"(?i)\b(ips?|ipv4|address\w*|addr|inet|host\w*|\w*servers?|dns|gateway|proxy|ping|ssh|connect\w*"
    r"|log(in|on|ged)|password|blocked|banned|attack\w*|spam\w*|traffic|visitor|anonymous|адрес\w*)\b"
    r"|アドレス|地址|주소|//$|@$"
)
# Many languages set dots between thousands: "1.200.150.100 pesos".
_CURRENCY = r"\p{Sc}|\b(eur|usd|gbp|chf|brl|ars|clp|cop|mxn|idr|vnd|tl|rp|dkk|nok|sek|huf|rsd)\b"
_BEFORE_AMOUNT = lazy_regex(
    rf"(?i)({_CURRENCY}|\b(cost[óoaò]\w*|cuesta|cust[ao]u?|koste\w*|coût\w*|(total|suma|valor|monto) de"
    r"|(betrag|summe|höhe|wert) von|totale di|sebesar|senilai))[.:]?\s?$"
)
_AFTER_AMOUNT = lazy_regex(
    rf"(?i)(,\d\d?|,-)?\s?(de |di |d['’])?({_CURRENCY}|(euros?|pesos|pesetas|(us-)?d[oó]ll?ar\w*|reais|lei"
    r"|lir[ae]s?|bolívares|guaraníes|colones|soles|rupiah|đồng|kron\w+|(d-|reichs)?mark|franco?s|franken"
    r"|gulden|dinar\w*|yen(es)?|yuan(es)?|libras|pfund|ευρώ|habitantes|abitanti|einwohnern?|inwoners"
    r"|person(as|en?|nes)|pessoas|menschen|mensen|orang|jiwa|người|kişi|usuarios|visitas|aufrufe|años|anos"
    r"|anni|jahren?|veces|unidades|acciones|aktien|stück|ton(s|nen|eladas|nellate)|lit(er|ros|ri)"
    r"|met(er|ros|ri)|kil[oó]\w+|(?-i:k[mg])|kwh|bytes)\b)"
)
_NAMES_PRODUCT = lazy_regex(
    r"(\b(?!(From|To|At|By|Via|User|Client)\b)\w*\p{Lu}\w* \(?|\b(kernel|linux) |[a-z][-_])$"
)


def _is_public(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return parsed.is_global and not parsed.is_multicast and parsed not in RESOLVERS


def _is_public_ipv4(match: regex.Match) -> bool:
    """Versions look the same, so the words around the numbers decide, and failing that their size."""
    numbers = [int(number) for number in (match["head"] + match[0]).split(".")]
    start, end = match.start("head"), match.end()
    before, after = match.string[max(0, start - CONTEXT) : start], match.string[end : end + CONTEXT]
    address = ".".join(map(str, reversed(numbers) if after.startswith(".in-addr.arpa") else numbers))
    if not _is_public(address) or match[0].endswith(".000"):  # "1.200.000.000 Menschen"
        return False
    is_network = numbers[3] == 0 and regex.match(r"/(1?\d|2[0-4])\b", after)
    is_heading = not before and max(numbers[1:]) < SMALL and regex.match(r"\.\s\w", after)
    if is_network or is_heading or _NAMES_VERSION.search(before):
        return False
    if regex.match(r":\d\d|/\d| port \d", after):
        return True
    if _OBJECT_IDENTIFIER.fullmatch(address):
        return False
    names_address, names_product = _NAMES_ADDRESS.search(before), _NAMES_PRODUCT.search(before)
    is_amount = _BEFORE_AMOUNT.search(before) or _AFTER_AMOUNT.match(after)
    if is_amount and min(numbers[1:]) >= 100 and not names_address:
        return False
    if max(numbers[:2]) >= SMALL:
        return bool(numbers[1] or names_address or not names_product)  # but "Firefox 52.0.2.1" is a version
    if regex.match(r"([-+~]|\.g)\w++(?!\.\d+\.\d+\.)", after):  # a revision, and no range of addresses
        return False
    if names_address and not regex.search(r"\w/$", before):  # "Server: nginx/1.9.7.1"
        return True
    return max(numbers) >= SMALL and not (numbers[1] < 10 and names_product)


IP_ADDRESSES = (
    Kind(
        r"\d\.\d{1,3}\.\d{1,3}\.\d",
        lazy_regex(
            rf"\.(?<=(?:{ESCAPE}|(?<![0-9A-Za-z]|\d\.))(?P<head>\d{{1,3}}?)\.)"
            r"\d{1,3}\.\d{1,3}\.\d{1,3}(?![0-9A-Za-z]|\.\d)",
            regex.ASCII,
        ),
        _is_public_ipv4,
        "192.0.2.1",
    ),
    Kind(
        r"[23][0-9a-fA-F]{3}:[0-9a-fA-F]{1,4}:",
        lazy_regex(
            rf":(?<=(?:{ESCAPE}|(?<![0-9a-z]|\b[0-9a-f]{{1,4}}:))(?P<head>[23][0-9a-f]{{3}}):)"
            r"[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4}){0,6}(?:::)?(?![0-9a-z])",
            regex.ASCII | regex.IGNORECASE,
        ),
        lambda match: _is_public(match["head"] + match[0]),
        "2001:db8::1",
    ),
)
