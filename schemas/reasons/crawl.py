from webtext.schemas.reasons.base import Reason


class CrawlReason(Reason):
    ROBOTS = "robots", "The site's robots.txt forbids it"
