"""`webtext preview`: what other settings of select would give, without changing the build."""

import argparse
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from webtext.terminal import printable

if TYPE_CHECKING:
    from webtext.pipeline.corpus.preview import Count, Summary

MOST_GROUPS = 30  # that are printed for one source, and as cuts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    parser.add_argument("--config", metavar="FILE", help="settings to try, on top of the build's own")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="one setting to try, as select.top=0.3",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object, with every group")


def run(args: argparse.Namespace) -> None:
    import msgspec

    from webtext.pipeline.corpus.preview import preview
    from webtext.schemas.configuration import parse_assignment

    summary = preview(args.folder, dict(map(parse_assignment, args.set)), args.config).summary()
    print(msgspec.json.encode(summary).decode() if args.json else "\n".join(_lines(summary)))


def _lines(summary: "Summary") -> Iterator[str]:
    totals = summary.documents, summary.today_documents, summary.tokens, summary.today_tokens
    rows = [*_rows(summary.groups), ("in all", *(f"{total:,}" for total in totals))]
    rows.insert(0, ("", "documents", "today", "tokens", "today"))
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield name.ljust(first) + "".join(
            cell.rjust(width + 3) for cell, width in zip(cells, widths, strict=True)
        )
    if summary.dropped:
        yield "\nDropped: " + ", ".join(f"{count:,} {reason}" for reason, count in summary.dropped.items())
    for cut in summary.cuts[:MOST_GROUPS]:
        place = ", ".join(filter(None, (cut["split"], cut["source"], cut["group"])))
        yield printable(f"Cut: {cut['by']} at {cut['score']:.6g} in {place} ({cut['setting']})")
    yield from (printable(f"Note: {note}") for note in summary.notes)


def _rows(counts: Sequence["Count"]) -> Iterator[tuple[str, ...]]:
    """Each split, with its sources if there are several, and their groups below them."""
    has_sources = len({count.source for count in counts}) > 1
    for split, of_split in _by(counts, "split"):
        yield _row(split, of_split)
        for source, groups in _by(of_split, "source") if split != "validation" else ():
            if has_sources:
                yield _row(f"  {source}", groups)
            indent = "    " if has_sources else "  "
            yield from (_row(indent + each.group[:40], [each]) for each in groups[:MOST_GROUPS] if each.group)
            if rest := groups[MOST_GROUPS:]:
                yield _row(f"{indent}{len(rest):,} more", rest)


def _by(counts: Sequence["Count"], field: str) -> list[tuple[str, list["Count"]]]:
    return [(name, list(some)) for name, some in groupby(counts, lambda count: getattr(count, field))]


def _row(name: str, counts: Sequence["Count"]) -> tuple[str, ...]:
    fields = "documents", "today_documents", "tokens", "today_tokens"
    return printable(name), *(f"{sum(getattr(count, field) for count in counts):,}" for field in fields)
