from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section


class CrawlSettings(Section, frozen=True):
    """How pages are fetched."""

    delay: Annotated[float, Meta(ge=0, description="Least seconds between requests to a host")] = 1.0
    timeout: Annotated[float, Meta(gt=0, description="Seconds for a whole request, body included")] = 30.0
    allow_networks: Annotated[tuple[str, ...], Meta(description="Non-public networks to reach")] = ()
