"""`webtext overlap`."""

import argparse
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from webtext.schemas.errors import UsageError
from webtext.terminal import printable

if TYPE_CHECKING:
    from webtext.pipeline.corpus.overlap import Overlap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="benchmarks: text, JSON Lines, CSV or Parquet"
    )
    parser.add_argument("--worst", metavar="N", type=int, default=5, help="documents to name for each file")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")
    parser.add_argument("--workers", metavar="N", type=int, help="tasks at once (default: one for each core)")


def run(args: argparse.Namespace) -> None:
    import msgspec

    from webtext.display import show_progress
    from webtext.pipeline.corpus.dataset import Dataset
    from webtext.pipeline.corpus.overlap import measure_overlap
    from webtext.pipeline.engine import machine

    workers = machine.default_workers() if args.workers is None else args.workers
    if workers < 1 or args.worst < 0:
        raise UsageError("--workers must be at least 1, and --worst at least 0")
    dataset = Dataset.open(args.folder)
    with show_progress() as progress:
        overlaps = measure_overlap(dataset, args.files, worst=args.worst, workers=workers, progress=progress)
    if args.json:
        print(json.dumps(msgspec.to_builtins(overlaps), indent=2))
    else:
        _print_tables(overlaps)


def _print_tables(overlaps: Sequence["Overlap"]) -> None:
    rows: list[Sequence[str]] = [
        ("Benchmark", "Overlap", "With train", "8-grams", "Found", "Items", "Too short")
    ]
    for each in overlaps:
        shares = _share(each.in_corpus, each.ngrams), _share(each.in_train, each.ngrams)
        counts = each.ngrams, each.in_corpus, each.items, each.short_items
        rows.append((each.name, *shares, *(f"{count:,}" for count in counts)))
    _print_columns(rows)
    for each in overlaps:
        if each.worst:
            print(f"\nWorst matches for {printable(each.name)}")
            matches = [
                (
                    match.id,
                    _share(match.ngrams, each.ngrams),
                    f"{match.ngrams:,}",
                    match.url or match.source_id or "",
                )
                for match in each.worst
            ]
            _print_columns([("Document", "Share", "8-grams", "Source"), *matches], text_columns=(0, 3))


def _share(part: int, whole: int) -> str:
    return "<0.01%" if 0 < part / whole < 0.00005 else f"{part / whole:.2%}"


def _print_columns(rows: Sequence[Sequence[str]], text_columns: Sequence[int] = (0,)) -> None:
    """Never wraps or cuts a cell, so that an id or URL can be copied."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if column in text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells).rstrip())
