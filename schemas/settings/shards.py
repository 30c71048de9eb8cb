from typing import Annotated, Literal

from msgspec import Meta

from webtext.schemas.settings.base import Section


class ShardsSettings(Section, frozen=True):
    """The files that a trainer reads."""

    tokens: Annotated[int, Meta(ge=1, le=500_000_000, description="Tokens in a shard")] = 100_000_000
    validation_fraction: Annotated[
        Annotated[float, Meta(ge=0, lt=1)] | Literal["auto"],
        Meta(
            description='Share of documents held out, by hash; unless 0, at least one of two. "auto" is'
            " 0.005, or more if that gives under 70,000 tokens, up to a twentieth of the text"
        ),
    ] = "auto"
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="Decides the order of documents")] = 0
    builtin_scores: Annotated[
        bool, Meta(description="Whether text/ has the built-in scores even if no setting reads them")
    ] = True
