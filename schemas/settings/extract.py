from typing import Annotated, Literal

from msgspec import Meta

from webtext.schemas.settings.base import Section


class ExtractSettings(Section, frozen=True):
    """How a page becomes text."""

    engine: Annotated[Literal["auto", "trafilatura"], Meta(description="The extractor")] = "auto"
