"""Fields that are named like credentials. Their values have no form of their own, so the name decides."""

import re
from functools import lru_cache

# Each is matched against a whole name, in lower case and with only its letters and digits.
_ANY_OWNER = (  # as in "db_password" and "X-Api-Key"
    "passw(or)?d(hash)?|pass(phrase|code)|(api|access|secret|private|auth|encryption|signing)key"
    "|(api|access|refresh|auth|bearer|session|security|csrf)token|(api|app|client|consumer|jwt|webhook)secret"
)
_CREDENTIAL = re.compile(
    f"(.*({_ANY_OWNER})|pwd|secret|credential|jwt|bearer|idtoken"
    r"|(x|http|proxy|set|request|response|session|auth)?(authori[sz]ation|cookie)(header)?)s?\d*"
)
_AMBIGUOUS = re.compile(".*token|auth|pass")  # a token may be a word, and a pass a verdict
_KEY = re.compile(r"(?:\w+ )?(?:(?=\S*\d)(?=\S*[A-Za-z])[\w.~%+/:=-]{6,}|[\w.~%+/:=-]{20,})", re.ASCII)
_LONGEST_NAME = 64

# An RE2 pattern that JSON text matches if it has such a name.
NAME_HINT = r"(?i:(?:pass|pwd|secret|credential|jwt|bearer|auth|cookie|token|key)[\w -]*['\"\\:])"

# The members of a record that stands for one field, such as {"name": "Cookie", "value": "id=7"}.
NAME_MEMBERS, VALUE_MEMBERS = ("key", "name", "header", "field", "k"), ("value", "values", "val", "v")

# An RE2 pattern for a line of raw HTTP headers. The value must have its header's form, as a title has not.
HEADER_LINE = (
    r"(?im)^([ \t]*(?:set-)?cookie:[ \t]*)[^\s=]+=[^\r\n]*"
    r"|^([ \t]*(?:proxy-)?authorization:[ \t]*)(?:basic|bearer|digest|token|negotiate|ntlm) [^\r\n]+"
)


def names_credential(name: str) -> bool:
    """Whether the strings under this name, however deep, may be credentials.

    >>> [name for name in ("X-Api-Key", "dbPassword", "cookie_recipe", "author") if names_credential(name)]
    ['X-Api-Key', 'dbPassword']
    """
    return len(name) <= _LONGEST_NAME and any(_matches(name))


def is_credential(name: str, value: str) -> bool:
    """Under an ambiguous name, only a value that looks like a key is one."""
    is_certain, _ = _matches(name)
    return bool(value if is_certain else _KEY.fullmatch(value))


@lru_cache(maxsize=4096)
def _matches(name: str) -> tuple[bool, bool]:
    letters = "".join(filter(str.isalnum, name)).lower()
    return bool(_CREDENTIAL.fullmatch(letters)), bool(_AMBIGUOUS.fullmatch(letters))
