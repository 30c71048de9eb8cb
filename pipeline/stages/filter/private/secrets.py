"""Keys and tokens of well-known forms, private key blocks, and passwords in URLs."""

import regex

from webtext.pipeline.common.secret_forms import SECRET_NAME, TOKEN, TOKEN_HINT, WEBHOOK, WEBHOOK_HINT
from webtext.pipeline.stages.filter.private.kind import Kind

STAND_IN = "REDACTED"
_BASE64 = "[A-Za-z0-9+/=]"

# What stands before a secret that has no form of its own, in any case, and the secret.
_IS = r"""["']?[ \t]*(?:=>|[=:])[ \t]*["']?"""
LABELLED = {
    f"secret_?access_?key{_IS}|aws_secret_key{_IS}": f"{_BASE64}{{40}}",
    f"session_?token{_IS}|accountkey=|sharedaccesskey=": f"{_BASE64}{{40,}}",
    f"authorization{_IS}(?:bearer|basic|token) ": r"(?=[\w.~+/-]{0,99}[0-9=])[\w.~+/=-]{15,}[\w=]",
}
# What a manual writes where the reader's own secret goes.
_PLACEHOLDER = regex.compile(
    r"(?i)(?:your|my|the)?[_-]?(?:pass(?:word|wd)?|pwd?)|masked|your[a-z_-]+|[x*.…]+|%s|.*[_-]x{16,}"
    r"|\$[A-Z_]+|[$#]?\{.*\}|\$\(.*\)|%\(.*\)s|<.*>|\[.*\]|(?-i:[A-Z]+(?:_[A-Z]+)+)"
)
_PASSWORD_NAME = regex.compile(r"(?i)(passw(or)?d|pwd)\]?$")
_KEY = regex.compile(r"(?=.*\d)[\w.~%+/:=-]{16,}")

# Between the lines of a key, as code and JSON hold them too.
_GAP = r"(?:\\[nr]|[^A-Za-z0-9]){0,80}+"
_VALUE = rf"[\w,.-]++(?= [A-Z][\w-]+:| {_BASE64}{{40}})|[^\n\\]{{0,200}}+"  # the first, if all is on one line
_FIELDS = f"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): (?:{_VALUE})){{0,4}}"


def _is_filled_in(match: regex.Match) -> bool:
    return not _PLACEHOLDER.fullmatch(match["head"])


def _is_secret_parameter(match: regex.Match) -> bool:
    """Manuals show "?token=abc", and code adds variables, so only a password may look like a word."""
    name, value = match["name"], match["head"]
    is_credible = _PASSWORD_NAME.search(name) or _KEY.fullmatch(value)
    return bool(SECRET_NAME.search(name) and is_credible and _is_filled_in(match))


KEY_BLOCK = Kind(
    "PRIVATE KEY|Private-Lines",
    regex.compile(
        rf"(?:BEGIN [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?|Private-Lines: \d+){_FIELDS}{_GAP}"
        rf"(?P<head>{_BASE64}{{20,}}+)(?:{_GAP}{_BASE64}{{20,}}+)*+"
        rf"(?:(?:{_GAP}{_BASE64}{{1,19}}+){{1,2}}?(?={_GAP}(?:END |Private-MAC)))?"
    ),
    _is_filled_in,
    STAND_IN,
)
SECRETS = (
    Kind(
        r"://[^\s/:]*:[^\s/]+@",
        # What follows a port, as in "http://host:80?to=jo@firm.com", is no password.
        regex.compile(
            r"""://[^\s/:?#"'<>\[\]]{0,200}+:(?!\d{1,5}[?#,;|)])"""
            r"""(?P<head><[\w -]+>|[^\s/"<>]{1,200})(?=@[\w\[{$<%])"""
        ),
        _is_filled_in,
        STAND_IN,
    ),
    Kind(TOKEN_HINT, regex.compile(f"(?P<head>{TOKEN})"), _is_filled_in, STAND_IN),
    Kind(WEBHOOK_HINT, regex.compile(f"(?P<head>{WEBHOOK})"), _is_filled_in, STAND_IN),
    Kind(
        r"[?&](?:amp;)?[\w.\[\]-]+=\S",
        regex.compile(
            r"=(?<=[?&](?:amp;)?(?P<name>[\w.\[\]-]{1,64})=)"
            r"""(?P<head>[^\s&#?"'<>]{0,4000}[^\s&#?"'<>.,;)`])"""
        ),
        _is_secret_parameter,
        STAND_IN,
    ),
    Kind(
        f"(?i:{'|'.join(LABELLED)})",
        regex.compile("|".join(f"(?i:{label})(?P<head>{secret})" for label, secret in LABELLED.items())),
        _is_filled_in,
        STAND_IN,
    ),
)
