from typing import Annotated, Any, get_args, get_type_hints

from msgspec import UNSET, Meta, UnsetType, defstruct

from webtext.schemas.settings.base import Section

OTHERS = "*"  # in `weights`: all the groups that are not named, and the null group
NO_EFFECT = {"max_spam": 1.0, "max_adult": 1.0, "top": 1.0, "epochs": 1}  # what "none" means for these
MOST_COPIES = 10_000

Share = Annotated[float, Meta(ge=0, le=1)]
Epochs = Annotated[int, Meta(ge=1, le=MOST_COPIES)]


class SourceSelectSettings(Section, frozen=True):
    """Which of a source's documents are wanted, and how often."""

    max_spam: Annotated[Share, Meta(description="Highest `spam` score that stays; 1 keeps all")] = 0.55
    max_adult: Annotated[Share, Meta(description="Highest `adult` score that stays; 1 keeps all")] = 0.5
    where: Annotated[str | None, Meta(description="A condition on any columns, in DuckDB's SQL")] = None
    by: Annotated[
        str | None,
        Meta(description="A column or SQL expression that ranks documents, highest first; else a hash does"),
    ] = None
    per_site: Annotated[
        Annotated[int, Meta(ge=1, le=10**15)] | None,
        Meta(description="The most documents from one site, best first"),
    ] = None
    group: Annotated[
        str | None, Meta(description="A column or SQL expression, whose values are the groups")
    ] = None
    top: Annotated[
        Annotated[float, Meta(gt=0, le=1)],
        Meta(description="Share to keep of what is left in each source and group"),
    ] = 1.0
    copies: Annotated[
        str | Annotated[float, Meta(ge=0, le=MOST_COPIES)] | None,
        Meta(description="How often a document appears: an SQL expression, which may use `rank`"),
    ] = None
    weights: Annotated[
        dict[str, Annotated[float, Meta(ge=0, le=1e15)]] | None,
        Meta(description='Each group\'s share of the tokens, as in { en = 6, "*" = 4 }; "*" is all others'),
    ] = None
    smoothing: Annotated[
        Annotated[float, Meta(ge=0, le=10)] | None,
        Meta(description="In place of weights: a group's share follows its size to this power"),
    ] = None
    epochs: Annotated[Epochs, Meta(description="The most passes over a group that falls short")] = 1


class SelectSettings(SourceSelectSettings, frozen=True):
    """Which documents are wanted, and how much text."""

    tokens: Annotated[
        Annotated[int, Meta(ge=1, le=10**15)] | None,
        Meta(description="Tokens in the training split, which sources share by weight"),
    ] = None


def _optional(name: str, annotation: Any) -> tuple[str, Any, UnsetType]:
    kind, *limits, description = get_args(annotation)
    limited: Any = Annotated[kind, *limits] if limits else kind
    return name, Annotated[limited | UnsetType | None, description], UNSET


# Every setting of select. One that is left out is inherited, and None clears the inherited value.
SplitSettings: Any = defstruct(
    "SplitSettings",
    [_optional(*field) for field in get_type_hints(SelectSettings, include_extras=True).items()],
    bases=(Section,),
    module=__name__,
    frozen=True,
)
