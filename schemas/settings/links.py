from datetime import date
from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section

Names = tuple[str, ...]


class LinksSettings(Section, frozen=True):
    """Which of the posts' links are worth fetching. A domain includes its subdomains."""

    min_karma: Annotated[int, Meta(description="Least karma of a link's best post")] = 3
    since: Annotated[date | None, Meta(description="First day whose posts count, such as 2008-01-01")] = None
    until: Annotated[date | None, Meta(description="Last day whose posts count, such as 2017-12-31")] = None
    allow_adult: Annotated[bool, Meta(description="Whether posts marked as for adults count")] = False
    block_subreddits: Annotated[Names, Meta(description="Subreddits whose posts don't count")] = ()
    only_subreddits: Annotated[Names, Meta(description="If any, no other subreddit's posts count")] = ()
    block_domains: Annotated[
        Names, Meta(description='Domains to leave out of every input. "@PATH" reads a list or hosts file')
    ] = ()
    allow_domains: Annotated[
        Names, Meta(description='Exceptions to the blocked domains, built-in ones like "wikipedia.org" too')
    ] = ()
    only_domains: Annotated[Names, Meta(description="If any, every other domain is left out")] = ()

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"links.since ({self.since}) is after links.until ({self.until})")
