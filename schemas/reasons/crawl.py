from webtext.schemas.reasons.base import Reason


class CrawlReason(Reason):
    """These codes are stored with the crawl, so none may ever be renamed or removed."""

    WAITING = "waiting", "Time ran out, or its site was failing. The same command, run again, goes on"
    NOT_ARCHIVED = "not_archived", "No archive that was asked has the page, and crawl.live is false"
    ROBOTS = "robots", "The site's robots.txt forbids it"
    OPT_OUT = "opt_out", "The site or the page opts out of AI training"
    PRIVATE_ADDRESS = "private_address", "Its address is not public, and not in crawl.allow_networks"
    NOT_TEXT = "not_text", "It is not a web page or plain text, nor a PDF with extract.pdf on"
    TOO_LARGE = "too_large", "Its body is over the size limit, as sent or once decompressed"
    CUT_SHORT = "cut_short", "The PDF or EPUB breaks off, as a download or an archive's capture may"
    DEAD_HOST = "dead_host", "Its host has no address, or does not answer"
    NOT_FOUND = "not_found", "The site says that the page is gone"
    HOME_REDIRECT = "home_redirect", "It redirects to its site's home page, so the page itself is gone"
    SAME_PAGE = "same_page", "Many links of its site land on this one page, so its own is gone"
    BAD_REDIRECT = "bad_redirect", "Its redirects loop, are too many, or lead to no web address"
    HTTP_ERROR = "http_error", "The site answered with an error"
    BAD_RESPONSE = "bad_response", "The answer broke off, or could not be decoded"
    TIMEOUT = "timeout", "The answer took longer than crawl.timeout"
    TLS_ERROR = "tls_error", "The site's certificate is not valid, or no secure connection could be made"
    ROBOTS_UNAVAILABLE = "robots_unavailable", "The site's robots.txt gave an error. The next run asks again"
    ROBOTS_BLOCKED = "robots_blocked", "Its robots.txt redirects to a blocked domain, so could not be read"
    HOST_BUSY = "host_busy", "The site asks for more than five minutes between requests"
    HOST_REFUSES = "host_refuses", "The site refuses us every page, so it was not asked for this one"
    PROXY_REFUSED = "proxy_refused", "crawl.proxy does not let us reach this site. The next run asks again"
    # Only earlier releases gave this. Such links now count as waiting.
    HOST_GIVEN_UP = "host_given_up", "Too many of the site's links had failed in a row"
