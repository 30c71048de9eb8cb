from webtext.schemas.reasons.base import Reason


class FilterReason(Reason):
    LANGUAGE = "language", "It is in another language"
