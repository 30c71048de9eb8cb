from typing import Annotated

from msgspec import Meta

from webtext.schemas.settings.base import Section


class FilterSettings(Section, frozen=True):
    """Which documents are fit to train on."""

    languages: Annotated[tuple[str, ...], Meta(description="Languages to keep; [] keeps all")] = ("en",)
    benchmarks: Annotated[tuple[str, ...], Meta(description="Files whose text must stay out")] = ()
    mask_pii: Annotated[bool, Meta(description="Mask e-mail and public IP addresses")] = True
