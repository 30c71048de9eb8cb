from webtext.schemas.reasons.base import Reason


class ExtractReason(Reason):
    NO_TEXT = "no_text", "The page has no main text"
