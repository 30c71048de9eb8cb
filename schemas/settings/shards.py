from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section


class ShardsSettings(Section, frozen=True):
    """The files that a trainer reads."""

    tokens: Annotated[int, Meta(ge=1, le=500_000_000, description="Tokens in a shard")] = 100_000_000
    validation_fraction: Annotated[
        float,
        Meta(ge=0, lt=1, description="Share of documents held out, by hash; unless 0, at least one of two"),
    ] = 0.005
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="Decides the order of documents")] = 0
