"""Gathers what the card and the reports show from a build's files, where a run gathers it from its parts."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.corpus.work import find_documents
from webtext.pipeline.io.readers.parquet import open_parquet, read_row
from webtext.pipeline.stages.publish.report.evidence import EXCERPT_CHARACTERS, Evidence
from webtext.pipeline.stages.publish.report.tallies import (
    ReportStatistics,
    merge,
    summarise,
    summarise_measures,
    summarise_shard,
)
from webtext.schemas import tables
from webtext.schemas.manifest import Manifest


def gather(dataset: Dataset, manifest: Manifest, path_of: Callable[[str], str]) -> Evidence:
    """`manifest` is the new one, and `path_of` says where each of its files lies for now."""

    def each(folder: str) -> Iterator[pa.Table]:
        for file in manifest.files_in(folder):
            with open_parquet(path_of(file.path)) as table:
                yield table.read()

    def ledger() -> Iterator[pa.Table]:
        return (tables.conform(rows, tables.LEDGER) for rows in each("ledger"))

    def measures() -> Iterator[ReportStatistics]:
        score_files = len(manifest.files_in("measures", "select"))
        for rows in each("measures"):
            yield summarise_measures(rows, max(1, score_files))

    duplicates = pa.concat_tables(rows.filter(rows["duplicate_of"].is_valid()) for rows in ledger())
    statistics = merge(
        [
            merge(summarise(rows, duplicates) for rows in ledger()),
            merge(measures()),
            merge(summarise_shard(path_of(file.path)) for file in manifest.files_in("text")),
        ]
    )
    documents = find_documents(dataset, statistics.dropped_ids())
    is_shown = (
        pc.field("id").isin(pa.array(statistics.kept_ids(), pa.string())) & pc.field("shard").is_valid()
    )
    for row in (row for rows in ledger() for row in rows.filter(is_shown).to_pylist()):
        documents[row["id"]] = read_row(path_of(f"text/{row['shard']}"), row["row"])
    texts = {row_id: document["text"][:EXCERPT_CHARACTERS] for row_id, document in documents.items()}
    tokenizer = f"{dataset.folder}/tokenizer" if manifest.tokens() else None
    return Evidence(statistics, texts, tokenizer)
