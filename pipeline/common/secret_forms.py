"""What a secret looks like, for masking both URLs and text. A hint is a quick search for RE2."""

import re

_ALNUM, _URL_SAFE, _HEX, _ANY_HEX = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[0-9a-f]", "[0-9a-fA-F]"

# An escape in code, JSON, a terminal's output or a URL. Its last letter is no part of the next word.
_FIXED_ESCAPES = (
    r"\\[nrt]",
    rf"\\x{_ANY_HEX}{{2}}",
    rf"\\u{_ANY_HEX}{{4}}",
    rf"\\U{_ANY_HEX}{{8}}",
    f"%{_ANY_HEX}{{2}}",
)
ESCAPE = rf"(?:{'|'.join(_FIXED_ESCAPES)}|\[[0-9;]{{1,11}}m)"
# `re` looks back by fixed widths only.
_AFTER_ESCAPE = "|".join(f"(?<={escape})" for escape in (*_FIXED_ESCAPES, r"[\[;]\dm", r"[\[;]\d\dm"))

# How a token starts, and the rest of it.
_TOKENS = {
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
    "eyJ": rf"{_URL_SAFE}{{10,}}+\.(?:eyJ|ew[o0]){_URL_SAFE}{{6,}}+\.{_URL_SAFE}*",  # a JSON web token
}
TOKEN_HINT = f"(?:{'|'.join(_TOKENS)}){_URL_SAFE}{{8}}"
TOKEN = (
    f"(?:(?<!{_ALNUM})(?<!{_ALNUM}[_-])|{_AFTER_ESCAPE})"  # a lone "-" or "_" is a diff's or Markdown's
    f"(?:{'|'.join(f'(?:{start}){rest}' for start, rest in _TOKENS.items())})(?!{_ALNUM})"
)

# Whoever knows the rest of such an address can post to it.
_WEBHOOKS = (
    "hooks.slack.com/services/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "api.telegram.org/bot",
)
_WEBHOOK_STARTS = [re.escape(start.replace("/", slash)) for start in _WEBHOOKS for slash in ("/", "\\/")]
WEBHOOK_HINT = "|".join(_WEBHOOK_STARTS)
WEBHOOK = (
    f"(?:{'|'.join(f'(?<={start})' for start in _WEBHOOK_STARTS)})"
    rf"(?:\w{{8,}}\\?[/:])+{_URL_SAFE}{{20,}}"
)

# A parameter's value is secret if its name ends so, as in access_token, X-Amz-Signature or PHPSESSID.
SECRET_NAME = re.compile(
    r"(token|signature|secret|credentials?|passw(or)?d|pass(code|phrase)|pwd|sess(ion)?[_-]?(id|key)?|jwt|hmac"
    r"|(api|access|auth|private|secret|license|subscription)[_-]?key(id)?|authori[sz]ation|e-?mail(_?address)?"
    r"|(^|[_.-])(sig|pass|pw|auth|otp|cfid)|^aspsessionid\w*)\]?$",
    re.IGNORECASE,
)
