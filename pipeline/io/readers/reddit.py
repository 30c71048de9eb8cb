"""Reddit's submission dumps: one post on each line, as JSON."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.json import Decoder

from webtext.pipeline.io.readers import json_lines, malformed
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File

EXPECTED = "a dump of Reddit submissions"


class Post(Struct, gc=False):
    id: str | int | None = None
    url: str | None = None
    score: Annotated[int, Meta(gt=-(2**40), lt=2**40)] | None = None
    subreddit: str | None = None
    created_utc: Annotated[float, Meta(ge=0, lt=1e11)] | None = None
    is_self: bool | None = None
    over_18: bool | None = None


class _Fields(Struct):
    """Those that tell one kind of dump from another."""

    url: Any = UNSET
    score: Any = UNSET
    body: str | UnsetType | None = UNSET


_POSTS = Decoder(Post, strict=False).decode  # some years quote their numbers


def check(file: File) -> None:
    why = "its records lack `url` or `score`"
    for fields in json_lines.first_records(file, Decoder(_Fields).decode, EXPECTED):
        if fields.url is not UNSET and fields.score is not UNSET:
            return
        if fields.body is not UNSET:
            why = "it holds comments; submissions are in the files named RS_*"
    raise malformed.wrong_format(file.path, EXPECTED, why)


def read(span: Span, send: malformed.Send) -> Iterator[tuple[list[Post], float]]:
    """Batches of posts, each with the share of the span read so far."""
    return json_lines.read(span, _POSTS, malformed.Log(send, span.file, EXPECTED))
