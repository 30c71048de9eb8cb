"""Keeps credentials out of messages that other libraries wrote."""

import re

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")


def without_passwords(text: str) -> str:
    """`text` with no user name or password in any URL.

    >>> without_passwords("can't reach http://me:secret@proxy:3128/")
    "can't reach http://proxy:3128/"
    """
    return _USER_INFO.sub("", text)
