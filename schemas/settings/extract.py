from typing import Annotated, Literal

from msgspec import Meta

from webtext.schemas.settings.base import Section

ALL_COLUMNS = ("all",)


class ExtractSettings(Section, frozen=True):
    """How a page, or a record of `--text`, becomes a document."""

    engine: Annotated[
        Literal["auto", "trafilatura"], Meta(description='"auto" is a fast learned model, or "trafilatura"')
    ] = "auto"
    headline: Annotated[bool, Meta(description="A page's text starts with its headline, once")] = True
    pdf: Annotated[bool, Meta(description="PDFs are read, from files, archives and links")] = True
    skip_generated: Annotated[
        bool, Meta(description="In a folder of code, vendored, minified and generated files are dropped")
    ] = True
    mend_encoding: Annotated[bool, Meta(description='In `--text`, mojibake such as "cafÃ©" is mended')] = True
    text_field: Annotated[
        str, Meta(min_length=1, description='The field that holds the text. "a.b" is the field b inside a')
    ] = "text"
    url_field: Annotated[str, Meta(description="The field that holds the URL, if a record has one")] = "url"
    id_field: Annotated[str, Meta(description="The field that becomes source_id, if a record has it")] = "id"
    columns: Annotated[
        tuple[str, ...], Meta(description='The other fields to carry into text/: "all", or a list of names')
    ] = ALL_COLUMNS
