from webtext.schemas.reasons.base import Reason


class ExtractReason(Reason):
    """An archived response that is no page gets the reason that the crawl would give it."""

    MALFORMED = "malformed", "The record in the input file can't be read"
    PAST_LIMIT = "page_past_limit", "The page is too large or too deeply nested to parse"
    TIMEOUT = "parser_timeout", "The page took the parser too long"
    CRASH = "parser_crash", "The parser failed on the page"
    UNDECODABLE = "undecodable", "Most of the text is not in the charset that the page declares"
    NO_TEXT = "no_text", "The page has no main text, or the document is blank"
    VENDORED = "vendored", "In a folder of code, it is a copy of another project's file"
    GENERATED = "generated", "In a folder of code, it was minified or written by a program"
    SCANNED = "scanned", "The PDF's pages are pictures, and webtext does no OCR"
    ENCRYPTED = "encrypted", "The PDF or EPUB needs a password or a key, or forbids copying its text"
    GARBLED = "garbled", "The PDF's fonts do not say which letters they draw, so its text is garbage"
