from webtext.schemas.reasons.base import Reason


class SelectReason(Reason):
    SPAM = "spam", "Its spam score is above select.max_spam"
    ADULT = "adult", "Its adult score is above select.max_adult"
    WHERE = "select_where", "It does not meet the condition in select.where"
    TOP = "select_top", "It is not in the best share of its source, which select.top sets"
    TOKENS = "select_tokens", "Its source's share of select.tokens was filled without it"
