from webtext.schemas.reasons.base import Reason


class LinkReason(Reason):
    LOW_KARMA = "low_karma", "Its best post has too little karma"
