"""Keys and tokens of well-known forms, private key blocks, and passwords in URLs."""

import regex

from webtext.pipeline.common.lazy_regex import lazy_regex
from webtext.pipeline.common.secret_forms import SECRET_NAME, TOKEN, TOKEN_HINT, WEBHOOK, WEBHOOK_HINT
from webtext.pipeline.stages.filter.private.kind import Kind

REDACTED = "REDACTED"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"  # JSON may escape a slash

# What stands before a secret that has no form of its own, in any case, and the secret.
_QUOTE = r"""(?:\\{0,7}["']|&quot;)?"""
_IS = rf"{_QUOTE}[ \t]*(?:=>|[=:])[ \t]*{_QUOTE}"
_BEARER = r"(?a:(?=[\w.~+/\\-]{0,99}[0-9=])(?:[\w.~+/=-]|\\/){15,}[\w=])"
LABELLED = {
    f"secret_?access_?key{_IS}|aws_secret_key{_IS}": f"{_BASE64}{{40}}",
    f"session_?token{_IS}|accountkey=|sharedaccesskey=": f"{_BASE64}{{40,}}",
    f"authorization{_IS}(?:bearer|basic|token) ": _BEARER,
}
# What a manual writes where the reader's own secret goes.
_PLACEHOLDER = lazy_regex(
    r"(?i)(?:your|my|the)?[_-]?(?:pass(?:word|wd)?|pwd?)|masked|your[a-z_-]+|[x*.…]+|%s|.*[_-]x{16,}"
    r"|\$[A-Z_]+|[$#]?\{.*\}|\$\(.*\)|%\(.*\)s|<.*>|\[.*\]|(?-i:[A-Z]+(?:_[A-Z]+)+)"
)
_PASSWORD_NAME = lazy_regex(r"(?i)(passw(or)?d|pwd)\]?$")

_SEPARATOR = r"(?:[?&]|\\u0026)(?:amp;)?"
_PARAMETER = rf"=(?<={_SEPARATOR}(?P<name>[\w.\[\]-]{{1,64}})=)"
_PARAMETER_HINT = rf"{_SEPARATOR}[^\s=?&]+=\S"

# Between the lines of a key, as code and JSON hold them too.
_GAP = r"(?:\\[nr]|[^A-Za-z0-9]){0,80}+"
_VALUE = rf"[\w,.-]++(?= [A-Z][\w-]+:| {_BASE64}{{40}})|[^\n\\]{{0,200}}+"  # the first, if all is on one line
_FIELDS = f"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): (?:{_VALUE})){{0,4}}"


def _is_no_placeholder(match: regex.Match) -> bool:
    return not _PLACEHOLDER.fullmatch(match["head"])


def _is_password_parameter(match: regex.Match) -> bool:
    return bool(_PASSWORD_NAME.search(match["name"])) and _is_no_placeholder(match)


def _is_key_parameter(match: regex.Match) -> bool:
    """Manuals show "?token=abc", and code adds variables, so a key must be long and have a digit."""
    has_digit = any(map(str.isdigit, match["head"]))
    return bool(SECRET_NAME.search(match["name"])) and has_digit and _is_no_placeholder(match)


KEY_BLOCK = Kind(
    "PRIVATE KEY|Private-Lines",
    lazy_regex(
        rf"(?:BEGIN [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?|Private-Lines: \d+){_FIELDS}{_GAP}"
        rf"(?P<head>{_BASE64}{{20,}}+)(?:{_GAP}{_BASE64}{{20,}}+)*+"
        rf"(?:(?:{_GAP}{_BASE64}{{1,19}}+){{1,2}}?(?={_GAP}(?:END |Private-MAC)))?"
    ),
    _is_no_placeholder,
    REDACTED,
)
SECRETS = (
    Kind(
        r":(?:\\?/){2}[^\s/:]*:[^\s/]+@",
        # What follows a port, as in "http://host:80?to=jo@firm.com", is no password.
        lazy_regex(
            r""":(?:\\?/){2}[^\s/:?#"'<>\[\]]{0,200}+:(?!\d{1,5}[?#,;|)])"""
            r"""(?P<head><[\w -]+>|[^\s/"<>]{1,200})(?=@[\w\[{$<%])"""
        ),
        _is_no_placeholder,
        REDACTED,
    ),
    Kind(TOKEN_HINT, lazy_regex(f"(?P<head>{TOKEN})"), _is_no_placeholder, REDACTED),
    Kind(WEBHOOK_HINT, lazy_regex(f"(?P<head>{WEBHOOK})"), _is_no_placeholder, REDACTED),
    Kind(
        _PARAMETER_HINT,
        # A password ends at a quote or an escape, and before closing punctuation.
        lazy_regex(
            rf"""{_PARAMETER}(?P<head>(?:[^\s&#?"'<>\\“”。，]|\\(?!\\{{0,7}}["'nrtu])){{1,4000}}(?<![.,;)`\\]))"""
        ),
        _is_password_parameter,
        REDACTED,
    ),
    Kind(
        _PARAMETER_HINT,
        # A key ends with its own characters, whatever follows.
        lazy_regex(rf"{_PARAMETER}(?P<head>(?a:[\w.~%+/:=-]|\\/|\\u00(?i:2b|3d)){{16,}}(?<![.:]))"),
        _is_key_parameter,
        REDACTED,
    ),
    Kind(
        f"(?i:{'|'.join(LABELLED)})",
        lazy_regex("|".join(f"(?i:{label})(?P<head>{secret})" for label, secret in LABELLED.items())),
        _is_no_placeholder,
        REDACTED,
    ),
)
