from dataclasses import dataclass

from webtext.schemas.reasons.base import Reason


@dataclass(eq=False)
class Unreadable(Exception):
    """Why a page, a PDF or an EPUB gives no text, for the ledger."""

    reason: Reason
    detail: str
