"""Keys and tokens of well-known forms, private key blocks, and passwords in URLs."""

import regex

from webtext.pipeline.steps.private.kind import Kind

STAND_IN = "REDACTED"
_ALNUM, _URL_SAFE, _BASE64, _HEX = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[A-Za-z0-9+/=]", "[0-9a-f]"

# How a token starts, and the rest of it.
TOKENS = {
    "AKIA|ASIA|ABIA|ACCA": "[A-Z0-9]{16}",  # AWS
    "AIza": f"{_URL_SAFE}{{35,}}",  # Google
    r"GOCSPX-|ya29\.": f"{_URL_SAFE}{{24,}}(?:\\.{_URL_SAFE}{{20,}})*",
    "gh[pousr]_|hf_|npm_|gsk_|r8_|xai-|pplx-|sk-": f"{_ALNUM}{{30,}}",  # GitHub, npm, and hosts of models
    "sk-(?:proj|svcacct|admin|ant|or-v1)-": f"{_URL_SAFE}{{20,}}",  # OpenAI, Anthropic, OpenRouter
    r"github_pat_|gl(?:pat|ptt|rt|dt)-|dckr_pat_|pypi-AgE|hv[sb]\.|sq0(?:atp|csp)-": f"{_URL_SAFE}{{20,}}",
    "[sr]k_(?:live|test)_|whsec_": f"{_ALNUM}{{16,}}",  # Stripe
    "xox[abeoprs]-|xapp-": f"[0-9]+-{_URL_SAFE}{{10,}}",  # Slack
    r"SG\.": f"{_URL_SAFE}{{16,}}\\.{_URL_SAFE}{{30,}}",  # SendGrid
    "shp(?:at|ca|pa|ss)_|do[opr]_v1_|dapi|SK": f"{_HEX}{{32,}}",  # Shopify, DigitalOcean, Databricks, Twilio
    "AGE-SECRET-KEY-1": "[A-Z0-9]{58}",
    "eyJ": f"{_URL_SAFE}{{10,}}+\\.eyJ{_URL_SAFE}{{6,}}+\\.{_URL_SAFE}{{16,}}",  # a signed JSON web token
}
# What stands before a secret that has no form of its own, in any case, and the secret.
_IS = r"""["']?[ \t]*(?:=>|[=:])[ \t]*["']?"""
LABELLED = {
    f"secret_?access_?key{_IS}|aws_secret_key{_IS}": f"{_BASE64}{{40}}",
    f"session_?token{_IS}|accountkey=|sharedaccesskey=": f"{_BASE64}{{40,}}",
    f"authorization{_IS}(?:bearer|basic|token) ": r"(?=[\w.~+/-]{0,99}[0-9=])[\w.~+/=-]{15,}[\w=]",
    r"hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/": rf"(?:\w{{8,}}/)+{_URL_SAFE}{{20,}}",
    r"api\.telegram\.org/bot": f"[0-9]+:{_URL_SAFE}{{30,}}",
    "[?&](?:access_token|api_?key|client_secret|x-amz-signature)=": r"[\w.~%+/-]{15,}\w=*",
    "[?&](?:password|passwd|pwd)=": r"""[^\s&#"'<>]*[^\s&#"'<>.,;)`]""",
}
# What a manual writes where the reader's own secret goes.
_PLACEHOLDER = regex.compile(
    r"(?i)(?:your|my|the)?[_-]?(?:pass(?:word|wd)?|pwd?)|your[a-z_-]+|[x*.…]+|%s|.*[_-]x{16,}"
    r"|\$[A-Z_]+|[$#]?\{.*\}|\$\(.*\)|%\(.*\)s|<.*>|\[.*\]|(?-i:[A-Z]+(?:_[A-Z]+)+)"
)

# Between the lines of a key, as code and JSON hold them too.
_GAP = r"(?:\\[nr]|[^A-Za-z0-9]){0,80}+"
_VALUE = rf"[\w,.-]++(?= [A-Z][\w-]+:| {_BASE64}{{40}})|[^\n\\]{{0,200}}+"  # the first, if all is on one line
_FIELDS = f"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): (?:{_VALUE})){{0,4}}"


def _is_filled_in(match: regex.Match) -> bool:
    return not _PLACEHOLDER.fullmatch(match["head"])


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
    Kind(
        f"(?:{'|'.join(TOKENS)})[A-Za-z0-9_-]{{8}}",
        regex.compile(
            r"(?:(?<![A-Za-z0-9_-])|(?<=%[0-9A-F]{2}|\\n))"
            f"(?P<head>{'|'.join(f'(?:{start}){rest}' for start, rest in TOKENS.items())})(?!{_ALNUM})"
        ),
        _is_filled_in,
        STAND_IN,
    ),
    Kind(
        f"(?i:{'|'.join(LABELLED)})",
        regex.compile("|".join(f"(?i:{label})(?P<head>{secret})" for label, secret in LABELLED.items())),
        _is_filled_in,
        STAND_IN,
    ),
)
