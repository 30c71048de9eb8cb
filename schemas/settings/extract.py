from typing import Annotated, Literal

from msgspec import Meta

from webtext.schemas.settings.base import Section


class ExtractSettings(Section, frozen=True):
    """How a page becomes text."""

    engine: Annotated[
        Literal["auto", "trafilatura"],
        Meta(
            description='"auto" is a fast learned model, with trafilatura for the few pages it is unsure of'
        ),
    ] = "auto"
