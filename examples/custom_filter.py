"""A filter of your own. From this folder:

    webtext build --text pages.jsonl -o corpus --set 'filter.custom=["custom_filter:no_shouting"]'

Edit this file and run the same command: the build reruns from the filter stage on.
"""

from typing import Any

MOST_CAPITALS = 0.5


def no_shouting(document: dict[str, Any]) -> str | None:
    """Returns None to keep a document, or why it goes. The ledger shows that sentence."""
    words = document["text"].split()
    share = sum(word.isupper() for word in words) / max(len(words), 1)
    return (
        f"share of words in capitals: {share:.2f}, above {MOST_CAPITALS}" if share > MOST_CAPITALS else None
    )
