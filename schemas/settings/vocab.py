from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section

AUTO = "auto"


class VocabSettings(Section, frozen=True):
    """The tokenizer."""

    size: Annotated[
        int, Meta(ge=257, le=2_000_000, description="256 bytes, the merges, and <|endoftext|> last")
    ] = 50257
    pattern: Annotated[
        str,
        Meta(
            description='Where text is cut before merging: "gpt2", "cl100k", "o200k" or a regular expression.'
            ' "auto" is gpt2, or o200k if much of the text has words that gpt2 would break, as Hindi has'
        ),
    ] = AUTO
    max_digits: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None,
        Meta(description="Most digits in a token, if not the pattern's own; Qwen has 1, and nanochat 2"),
    ] = None
    pretrained: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(description="A folder or hub name, used instead of training"),
    ] = None
    special_tokens: Annotated[
        tuple[str, ...], Meta(description="More special tokens, counted in size, just before <|endoftext|>")
    ] = ()
    memory_gb: Annotated[
        float,
        Meta(gt=0, le=16, description="Most memory for merging; past it, a sample of documents is used"),
    ] = 16.0

    def __post_init__(self) -> None:
        if self.pretrained and self.special_tokens:
            raise ValueError("special_tokens can't be added to a pretrained tokenizer")
