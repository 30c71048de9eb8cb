from typing import Annotated

from msgspec import Meta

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
