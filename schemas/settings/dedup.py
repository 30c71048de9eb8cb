from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section

LEAST_PASSAGE_WORDS, MOST_PASSAGE_WORDS = 5, 500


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
    passage_words: Annotated[
        int,
        Meta(
            ge=0,
            le=MOST_PASSAGE_WORDS,
            description="Passages of this many words are cut from all documents but one; 0 cuts none",
        ),
    ] = 0

    def __post_init__(self) -> None:
        if 0 < self.passage_words < LEAST_PASSAGE_WORDS:
            raise ValueError(f"dedup.passage_words is 0 or at least {LEAST_PASSAGE_WORDS}; 50 is usual")
        if self.against and self.threshold is None:
            raise ValueError("dedup.against needs a dedup.threshold")
