"""E-mail addresses, and where one starts and ends in the text around it."""

from functools import cache, lru_cache
from pathlib import Path

import regex

from webtext.pipeline.common.lazy_regex import lazy_regex
from webtext.pipeline.common.secret_forms import ESCAPE
from webtext.pipeline.stages.filter.private.kind import Kind, Span

CONTEXT = 40  # characters on either side that may show an address to be a login
LONGEST_ESCAPE = 14
FILE_TYPES = {
    *("png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "js", "css", "json", "html", "txt", "conf"),
    *("service", "socket", "timer", "target", "mount", "slice"),
}
COMMON_LABELS = {"com", "org", "net", "edu", "gov", "ac", "co"}

_LETTER = r"\p{Latin}\p{Cyrillic}\p{Greek}\p{Mn}"  # not the scripts that set no space around an address
_ESCAPED_LETTER = r"\\(?:_|u0(?:0[c-fC-F]|[1-4][0-9a-fA-F])[0-9a-fA-F])"  # as in "jo\_doe" and "jos\u00e9"
_AT = r"(?:\\?@|＠|%40|\\u0040)"
# What may stand before an address and end in a letter: an escape, "%s", or the prefix of a string literal.
_NOT_IN_NAME = lazy_regex(rf"(?r)(?!%2[Bb]|{_ESCAPED_LETTER})(?:{ESCAPE}|%s(?!\w)|\b[bfru]')[.%+'-]*")
# A word that follows with no space starts with a capital, or in another script.
_NEXT_WORD = lazy_regex(r"(?<=[a-z]{2})(?:\p{Lu}|[^\x00-\x7f])")
_RESERVED_ENDINGS = "example|tld|test|invalid|local|localhost|localdomain|internal|lan"
_RESERVED_DOMAIN = lazy_regex(rf"(^|\.)(example\.(com|net|org|edu)|home\.arpa|{_RESERVED_ENDINGS})$")
_SSH_EXTENSION = lazy_regex(
    r"(.*[-\d].*|zlib|f?statvfs|hardlink|fsync|lsetstat|limits|keepalive|hostkeys|eow|ping|tun)"
    r"@(openssh\.(com|org)|libssh\.org|ssh\.com|lysator\.liu\.se)"
)
_BEFORE_LOGIN = lazy_regex(
    r"((?<!mailto:?)://([^\s/@]*:)?|\b(ssh|sftp|ssh-copy-id|mosh)( -\w+( [^\s-]\S*)?)* )$"
)
_AFTER_USER = lazy_regex(r"(:[^\s/]*)?@")
_AFTER_LOGIN = lazy_regex(r":(/|~|[\w.-]+/[\w./-]+\.git\b)")


def _span(match: regex.Match) -> Span:
    """Without an escape before the address, or a word after it."""
    start, end = match.span("head")
    before = _NOT_IN_NAME.search(match.string, max(0, start - LONGEST_ESCAPE), end)
    return max(start, before.end() if before else 0), match.start("domain") + len(_domain(match["domain"]))


@lru_cache(maxsize=4096)
def _domain(dotted: str) -> str:
    """Ends at its top-level domain, even if a word follows: "firm.org.Children" gives "firm.org"."""
    labels = dotted.split(".")
    end = len(labels)
    for place, label in enumerate(labels[1:], 1):
        if label.lower() in _top_level_domains():
            end, rest = place + 1, labels[place + 1 :]
            starts_sentence = label.islower() and rest and rest[0].istitle()
            if starts_sentence and COMMON_LABELS.isdisjoint(map(str.lower, rest)):
                break
        elif place + 1 == len(labels) and (start := _NEXT_WORD.split(label)[0]) in _top_level_domains():
            return ".".join([*labels[:place], start])
    return ".".join(labels[:end])


@cache
def _top_level_domains() -> set[str]:
    from publicsuffixlist import PSLFILE

    rules = Path(PSLFILE).read_text(encoding="utf-8").splitlines()
    public = {rule.rpartition(".")[2] for rule in rules if not rule.startswith("//")}
    return public | {label.encode("idna").decode() for label in public} | set(_RESERVED_ENDINGS.split("|"))


def _is_email(match: regex.Match) -> bool:
    r"""Not "logo@2x.png", "aes256-gcm@openssh.com", "\n@app.route" or the matrix product "x@self.weight"."""
    name, domain = match.string[_span(match)[0] : match.end("head")], _domain(match["domain"]).lower()
    labels, last = domain.split("."), match["domain"].rpartition(".")[2]
    is_product = labels[0] in ("self", "np", "torch") or match.string.startswith("()", match.end())
    is_file = last.lower() in FILE_TYPES and not last.istitle()
    is_code = (is_file or is_product) and COMMON_LABELS.isdisjoint(labels)
    is_impersonal = _RESERVED_DOMAIN.search(domain) or _SSH_EXTENSION.fullmatch(f"{name}@{domain}")
    return bool(name) and not (is_code or is_impersonal or _is_login(match))


def _is_login(match: regex.Match) -> bool:
    """As in "ssh jo@host.org", "jo@host.org:/path" and "ftp://jo@host.org", unless it is itself the user."""
    start, end = match.start("head"), match.end()
    if _AFTER_USER.match(match.string[end : end + CONTEXT]):
        return False
    before = match.string[max(0, start - 2 * CONTEXT) : start]
    return match["head"] == "git" or bool(
        _BEFORE_LOGIN.search(before) or _AFTER_LOGIN.match(match.string, end)
    )


EMAIL = Kind(
    rf"\S{_AT}\S",
    lazy_regex(
        rf"{_AT}(?<=(?<![{_LETTER}0-9_]|(?:^|[\s(]|\\n)@[\w.]{{0,64}})"  # "@name@host.social" is a handle
        rf"(?P<head>(?:[{_LETTER}0-9_]|{_ESCAPED_LETTER})"
        rf"(?:{_ESCAPED_LETTER}|[{_LETTER}0-9_%+']|(?<!\.)\.|(?<!-)-){{0,127}}){_AT})(?!\d+\.\d+\.\d)"
        rf"(?P<domain>(?:[{_LETTER}0-9-]{{1,63}}\.){{1,8}}(?:xn--[a-z0-9-]+|[{_LETTER}]{{2,63}}))"
    ),
    _is_email,
    "email@example.com",
    _span,
)
