from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section


class DedupSettings(Section, frozen=True):
    """Which documents count as copies."""

    threshold: Annotated[float, Meta(gt=0, le=1, description="Jaccard similarity of word 5-grams")] = 0.7
