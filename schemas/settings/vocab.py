from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section


class VocabSettings(Section, frozen=True):
    """The tokenizer."""

    size: Annotated[int, Meta(ge=257, description="256 bytes, the merges, and <|endoftext|> last")] = 50257
    pretrained: Annotated[str | None, Meta(description="A folder or hub name, used instead of training")] = (
        None
    )
