"""Masks what a user's stage adds. It runs after the filter, and may uncover an address by decoding text."""

from dataclasses import dataclass

import pyarrow as pa

from webtext.pipeline.engine.code_digest import code_digest
from webtext.pipeline.stages.filter.private.fields import FieldMasker
from webtext.pipeline.stages.filter.private_data import mask
from webtext.schemas import columns
from webtext.schemas.settings import Settings


@dataclass(frozen=True)
class LaterMasking:
    sources: tuple[str, ...]  # those that have filter.mask_pii on

    @classmethod
    def of(cls, settings: Settings) -> "LaterMasking":
        return cls(tuple(name for name in settings.source_names if settings.of(name).filter.mask_pii))

    def identity(self) -> object:
        return self.sources, code_digest([__name__])

    def __call__(self, added: pa.Table, source: str) -> pa.Table:
        for field in added.schema if source in self.sources else ():
            values = added[field.name].combine_chunks()
            masked = mask(values) if field.name == "text" else FieldMasker().mask_column(field.name, values)
            added = columns.with_column(added, field.with_type(masked.type), masked)
        return added
