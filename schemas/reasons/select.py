from webtext.schemas.reasons.base import Reason


class SelectReason(Reason):
    SPAM = "spam", "Its spam score is above select.max_spam"
    ADULT = "adult", "Its adult score is above select.max_adult"
    WHERE = "select_where", "It does not meet the condition in select.where"
    PER_SITE = "select_per_site", "Its site had as many better documents as select.per_site allows"
    TOP = "select_top", "It is not in the best share of its source and group, which select.top sets"
    COPIES = "select_copies", "select.copies gives it no copy"
    HELD_OUT_REWRITE = "rewrite_of_held_out", "It is a rewrite of a document that is held out for validation"
    TOKENS = "select_tokens", "Its share of select.tokens was filled without it"
