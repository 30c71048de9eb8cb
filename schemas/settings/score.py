from collections.abc import Iterable
from typing import Annotated

import pyarrow as pa
from msgspec import Meta

from webtext.schemas import tables
from webtext.schemas.settings.base import Section


class ScoreSettings(Section, frozen=True):
    """A column that a model computes after dedup."""

    model: Annotated[
        str,
        Meta(
            description="A model from `webtext classifier train`, a fastText file, a transformers "
            'classifier, the hub name of either, or "module:function_or_class"'
        ),
    ] = ""
    label: Annotated[
        str | None,
        Meta(description="The class whose probability is the score. Without it, the likeliest class's name"),
    ] = None
    once_per_machine: Annotated[
        bool,
        Meta(description="Make your class in one process of each machine, and not in every worker"),
    ] = False


def score_schema(names: Iterable[str]) -> pa.Schema:
    """The columns that the score stage adds. Only its model knows the type of a user's."""
    return pa.schema([*tables.SCORES, *((name, pa.null()) for name in names)])
