"""The documents that reached select in a finished build, what became of them, and their likely tokens."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids, split
from webtext.pipeline.corpus import work
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.engine.layers import ROW
from webtext.pipeline.engine.parts import Part, bundle, read
from webtext.pipeline.io import storage
from webtext.pipeline.stages.budget.allocation import BYTES_PER_TOKEN, estimated_tokens
from webtext.pipeline.stages.select import attributes
from webtext.pipeline.stages.select.sorting import Groups
from webtext.pipeline.stages.vocab import TOKEN_RATES
from webtext.schemas import configuration, tables
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import Settings

_CAN_VARY = re.compile(r"(select|splits|shards)\..*|sources\.[^.]+\.(weight|epochs|select\..*)")


class Pool:
    """Its documents are numbered from 0. Columns are cached, so that a second preview reads none again."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self._records = dataset, work.records_of(dataset)
        names = [record.variant or record.stage for record in self._records]
        until = dataset.manifest.until
        if until != "shards" and "select" not in (stage.name for stage in dataset.manifest.stages):
            raise UsageError(f"{dataset.folder} was built with --until {until}: build it as far as select")
        if "holdout" not in names or self._records[-1].stage not in ("shards", "publish"):
            raise UsageError(
                f"{dataset.folder} lacks the work files that a preview reads: run its build again, "
                "with --redo select. They are lost if private/work is deleted or a takedown follows --reuse, "
                "and an older webtext wrote none"
            )
        self.later_stages = names[names.index("select") + 1 : names.index("holdout")]  # the user's own
        self._parts = attributes.pool(self._records)
        if not self._parts:
            raise UsageError(f"no document reached select in {dataset.folder}")
        self.schema = attributes.schema_of(self._parts)
        self.size = sum(part.rows for part in self._parts)
        self._columns: dict[str, pa.ChunkedArray] = {}

    def columns(self, names: Collection[str]) -> pa.Table:
        """The named columns, leaving out `text` and any that the documents lack."""
        wanted = [name for name in self.schema.names if name in names and name != "text"]
        if missing := set(wanted) - set(self._columns):
            table = attributes.read(self._parts, self.schema, missing)
            self._columns |= zip(table.column_names, table.columns, strict=True)
            pa.default_memory_pool().release_unused()  # the pieces that were joined
        return pa.table({name: self._columns[name] for name in wanted})

    def chunks(self, names: Collection[str]) -> Iterator[tuple[slice, pa.Table]]:
        """The named columns, with their range of rows: all at once, or a piece at a time if `text` is one."""
        documents, start = self.columns(names), 0
        if "text" not in names:
            yield slice(0, self.size), documents
            return
        for texts in (read(parts, ["text"])[0] for parts in bundle(self._parts)):
            own = slice(start, start := start + len(texts))
            yield own, documents[own].append_column("text", texts)

    def settings(
        self, overrides: Mapping[str, Any], config: str | os.PathLike[str] | None = None
    ) -> Settings:
        """The build's settings with these on top. Refuses a change to any stage before select."""
        before = configuration.stated(configuration.from_published(self.dataset.manifest.settings))
        load = partial(configuration.load_settings, None, config, read=cache(storage.read_bytes))
        # As in a build, a file that names inputs is complete, so what it leaves out has its default.
        is_whole = any(getattr(each, kind) for each in load().sources.values() for kind in Inputs._fields)
        base = {key: value for key, value in before.items() if not (is_whole and _CAN_VARY.fullmatch(key))}
        settings = load(overrides, base=base)
        for key, value in configuration.stated(settings).items():
            old = before.get(key, before.get(key.split(".", 2)[-1]))
            # The manifest hides folders and personal values, so those can't be compared.
            is_hidden = key not in overrides and (".../" in str(old) or key.startswith("crawl."))
            if value != old and not (_CAN_VARY.fullmatch(key) or is_hidden) and (value or old):
                raise UsageError(f"{key} can't be previewed, as only select's settings can: build with it")
        return settings

    @cached_property
    def today(self) -> dict[str, np.ndarray]:
        """For each split of the build as it stands, how often it has each document."""
        final = {part.path: part for part in work.reaching(self._records)}
        schema = next(iter(final.values())).schema() if final else pa.schema([])
        counted = [name for name in schema.names if name.startswith(split.COPIES)]
        copies, start = {name: np.zeros(self.size, np.int32) for name in split.names_in(schema)}, 0
        for part in self._parts:
            if kept := final.get(part.path):
                documents = read([kept], [ROW, *counted])
                # A takedown in a reused build takes rows out of the pool, and not out of this build's layers.
                places = pc.index_in(documents[ROW], read([part], [ROW])[0].combine_chunks())
                rows, documents = start + places.drop_null().to_numpy(), documents.filter(places.is_valid())
                for name, counts in copies.items():
                    counts[rows] = split.copies(documents, name)
            start += part.rows
        hashes = split.split_hashes(self.columns(split.columns_in(self.schema)))
        return split.with_validation(copies, hashes, split.read_cutoff(self._output(split.CUTOFF)))

    @property
    def has_tokenizer(self) -> bool:
        return len(self._sample) > 0

    def tokens(self, documents: pa.Table, hashes: np.ndarray, is_chosen: np.ndarray) -> np.ndarray:
        """An estimate for each document, from its bytes, whose sum is unbiased over the chosen ones.

        A document in the sample of vocab/rates.py has its own tokens per byte. Any other gets the mean of
        the finest stratum that has a sampled document: the whole pool, its source and language, or those
        and `is_chosen`.
        """
        sizes = documents[tables.BYTES].to_numpy()
        if not self.has_tokenizer:
            return estimated_tokens(sizes)
        places = pc.index_in(hashes, pa.array(ids.hashes(self._sample["id"], ids.Purpose.SELECTION)))
        rows, sample = np.flatnonzero(places.is_valid()), self._sample.take(places.drop_null())
        own_rates, weights = sample["rate"].to_numpy(), sample["weight"].to_numpy()
        sources = documents["source"].combine_chunks().dictionary_encode().indices.to_numpy()
        kinds = Groups().number(sources, documents["language"])
        rates = np.full(
            len(sizes), np.average(own_rates, weights=weights) if len(rows) else 1 / BYTES_PER_TOKEN
        )
        for strata in kinds, 2 * kinds + is_chosen:
            totals, sums = (
                np.bincount(strata[rows], weights * each, strata.max() + 1) for each in (1, own_rates)
            )
            rates = np.where(totals[strata] > 0, (sums / totals.clip(1))[strata], rates)
        rates[rows] = own_rates
        return np.round(sizes * rates).astype(np.int64) + 1  # with end-of-text

    @cached_property
    def _sample(self) -> pa.Table:
        return read(parts) if (parts := self._output(TOKEN_RATES)) else pa.table({})

    def _output(self, name: str) -> list[Part]:
        return [part for record in self._records for part in record.of(name)]
