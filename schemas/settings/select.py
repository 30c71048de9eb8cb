from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section

Share = Annotated[float, Meta(ge=0, le=1)]


class SourceSelectSettings(Section, frozen=True):
    """Which of a source's documents are wanted."""

    max_spam: Annotated[Share, Meta(description="Highest `spam` score that stays; 1 keeps all")] = 0.55
    max_adult: Annotated[Share, Meta(description="Highest `adult` score that stays; 1 keeps all")] = 0.5
    where: Annotated[str | None, Meta(description="A condition on any columns, in DuckDB's SQL")] = None
    by: Annotated[
        str | None,
        Meta(description="A column or SQL expression, highest first, for top and tokens; else by hash"),
    ] = None
    top: Annotated[
        float, Meta(gt=0, le=1, description="Share to keep of each source's documents that are left")
    ] = 1.0


class SelectSettings(SourceSelectSettings, frozen=True):
    """Which documents are wanted, and how much text."""

    tokens: Annotated[
        Annotated[int, Meta(ge=1, le=10**15)] | None,
        Meta(description="Tokens in the training split, which sources share by weight"),
    ] = None
