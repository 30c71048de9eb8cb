from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section


class DedupSettings(Section, frozen=True):
    """Which documents count as copies."""

    threshold: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        Meta(
            description='Jaccard similarity of word 5-grams at which a copy is removed; "none" removes none'
        ),
    ] = 0.7
    against: Annotated[
        tuple[str, ...], Meta(description="Folders of earlier builds; copies of their documents are removed")
    ] = ()

    def __post_init__(self) -> None:
        if self.against and self.threshold is None:
            raise ValueError("dedup.against needs a dedup.threshold")
