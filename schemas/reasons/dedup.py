from webtext.schemas.reasons.base import Reason


class DedupReason(Reason):
    EXACT_DUPLICATE = "exact_duplicate", "A kept document has the same words"
    NEAR_DUPLICATE = "near_duplicate", "Its similarity to a kept document reaches the threshold"
    REPEATED_PASSAGES = "repeated_passages", "Too little was left without the passages that others have"
    IN_EARLIER_BUILD = "in_earlier_build", "An earlier build holds a copy or a near-copy"
