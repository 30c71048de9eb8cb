from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section


class LinksSettings(Section, frozen=True):
    """Which of the posts' links are worth fetching."""

    min_karma: Annotated[int, Meta(description="Least karma of a link's best post")] = 3
