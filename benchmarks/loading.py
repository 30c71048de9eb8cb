"""The loader against `datasets` streaming, and each export against reading the same shards.

Builds the corpus with no filters into shards of 10M tokens, or takes a finished build with --build.
Figures are the best of three runs on files in the page cache, with imports left out.

Loader: one epoch of 8 x 1,024 batches, by CPU time. The peer only hands over the documents' ids, and cuts
no batches. It is timed as its guide shows it, row by row, and in its quickest form, Arrow batches.
Export: by CPU time with one worker, beside pyarrow's reading of the same columns on one thread; then by
the clock, which includes waiting for the disk, with a worker for each core.
--encodings prints the size and speed of the Parquet encodings that the token shards could have.
"""

import io
import os
import tempfile
import timeit
from collections import deque
from functools import partial
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from measure import arguments, cpu_seconds, peer_python, print_row, run_json

import webtext
from webtext.export.exporting import export
from webtext.export.formats import FORMATS
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.stages.shards.parquet import ROWS_PER_GROUP

STREAMING = """
import json, os, sys, time
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HOME": sys.argv[2]}
import datasets

def best_rate(count):
    rates = []
    for _ in range(3):
        start = time.process_time()
        rates.append(count() / (time.process_time() - start))
    return max(rates)

rows = datasets.load_dataset(sys.argv[1], split="train", streaming=True).select_columns("input_ids")
rates = {
    "rows": best_rate(lambda: sum(len(row["input_ids"]) for row in rows)),
    "numpy rows": best_rate(lambda: sum(len(row["input_ids"]) for row in rows.with_format("numpy"))),
    "Arrow batches": best_rate(
        lambda: sum(
            len(batch["input_ids"].combine_chunks().flatten().to_numpy())
            for batch in rows.with_format("arrow").iter(1024)
        )
    ),
}
print(json.dumps([datasets.__version__, rates]))
"""


def read_groups(files: list, columns: list[str] | None = None) -> None:
    for file in map(pq.ParquetFile, files):
        for group in range(file.num_row_groups):
            file.read_row_group(group, columns, use_threads=False)


def time_loader(dataset: Dataset, scratch: str) -> None:
    tokens = len(webtext.Loader(dataset.folder)) * 8 * 1024
    ours = tokens / cpu_seconds(lambda: deque(webtext.Loader(dataset.folder), maxlen=0))
    version, rates = run_json(peer_python("datasets"), "-c", STREAMING, dataset.folder, f"{scratch}/cache")
    for form, rate in rates.items():
        print_row(
            "Load batches", "M tokens/s", ours / 1e6, f"datasets {version} streaming {form}", rate / 1e6
        )


def time_exports(dataset: Dataset, scratch: str) -> None:
    millions, cores = dataset.manifest.tokens() / 1e6, os.cpu_count() or 1
    for format in (name for name in FORMATS if name != "hub"):
        folder, columns = ("text", None) if format == "jsonl" else ("tokens", ["input_ids"])
        read = partial(read_groups, [dataset.path(file) for file in dataset.require(folder)], columns)
        write = partial(export, dataset.folder, f"{scratch}/{format}", format)
        reading, peer = millions / cpu_seconds(read), f"pyarrow {pa.__version__} reading {folder}/"
        print_row(f"Export {format}, one core", "M tokens/s", millions / cpu_seconds(write), peer, reading)
        clock = min(timeit.repeat(partial(write, workers=cores), number=1, repeat=3))
        print_row(f"Export {format}, {cores} cores, to disk", "M tokens/s", millions / clock, peer, reading)


def compare_encodings(dataset: Dataset) -> None:
    entry = dataset.require("tokens", "train")[0]
    table, tokens = pq.read_table(dataset.path(entry), columns=["input_ids"]), entry.tokens or 0
    print("| Encoding | Compression | Bytes a token | Write, M tokens/s | Read, M tokens/s |")
    encodings = ("PLAIN", "dictionary", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT")
    for encoding, (codec, level) in product(encodings, (("snappy", None), ("zstd", 1), ("zstd", 3))):
        options = {"compression": codec, "compression_level": level, "write_statistics": False}
        if encoding != "dictionary":
            options |= {"use_dictionary": False, "column_encoding": encoding}
        write = partial(pq.write_table, table, row_group_size=ROWS_PER_GROUP, **options)
        write(file := io.BytesIO())
        writing = cpu_seconds(lambda write=write: write(pa.MockOutputStream()))
        reading = cpu_seconds(partial(read_groups, [pa.BufferReader(file.getvalue())]))
        print(
            f"| {encoding} | {codec} {level or ''} | {len(file.getvalue()) / tokens:.2f}"
            f" | {tokens / writing / 1e6:.0f} | {tokens / reading / 1e6:.0f} |"
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--build", type=Path, help="a finished build, in place of the corpus")
    parser.add_argument("--encodings", action="store_true", help="compare Parquet encodings instead")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not args.build:
            settings = {"filter.languages": [], "filter.rules": [], "shards.tokens": 10_000_000}
            webtext.build(f"{scratch}/build", text=args.corpus, settings=settings, progress=False)
        dataset = Dataset.open(args.build or f"{scratch}/build")
        if args.encodings:
            compare_encodings(dataset)
        else:
            time_loader(dataset, scratch)
            time_exports(dataset, scratch)


if __name__ == "__main__":
    main()
