from webtext.schemas.reasons.base import Reason


class ExtractReason(Reason):
    MALFORMED = "malformed", "The record in the input file can't be read"
    ARCHIVED_ERROR = "archived_error", "The archived response is an error or a redirect, not a page"
    NOT_A_PAGE = "not_text", "The archived response is neither HTML nor plain text"
    UNDECODABLE = "bad_body", "The response's compression is damaged or unknown"
    OPTED_OUT = "opted_out", "The page's headers or meta tags refuse its use in AI training"
    PAST_LIMIT = "page_past_limit", "The page is too large or too deeply nested to parse"
    TIMEOUT = "parser_timeout", "The page took the parser too long"
    CRASH = "parser_crash", "The parser failed on the page"
    NO_TEXT = "no_text", "The page has no main text, or the document is blank"
