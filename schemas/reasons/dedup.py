from webtext.schemas.reasons.base import Reason


class DedupReason(Reason):
    EXACT_DUPLICATE = "exact_duplicate", "A kept document has the same words"
