from webtext.schemas.reasons.base import Reason


class LinkReason(Reason):
    INVALID_URL = "invalid_url", "It is not an http or https address, or is too long to request"
    LOW_KARMA = "low_karma", "Its best post has too little karma"
    ADULT = "adult", "Its best post is marked as for adults"
    BLOCKED_SUBREDDIT = "blocked_subreddit", "Its best post is in a subreddit that the settings leave out"
    OUT_OF_DATE_RANGE = "out_of_date_range", "Its best post is from outside the chosen dates"
    BLOCKED_DOMAIN = "blocked_domain", "The settings leave its domain out"
    REMOVED = "removed", "It was taken down with `webtext remove`"
    REDDIT = "reddit_link", "It leads back into Reddit"
    WIKIPEDIA = "wikipedia", "It leads to Wikipedia, from which many benchmarks are made"
    MEDIA_HOST = "media_host", "Its site serves pictures, video or sound"
    SCRIPT_ROUTE = "script_route", "It names its page only after #, so the site would send its home page"
    FILE_TYPE = "file_type", "It names a file that is not a web page"
