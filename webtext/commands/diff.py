"""`webtext diff`."""

import argparse
import json
from collections.abc import Iterator

from webtext.pipeline.corpus.diff import ADDED, REMOVED, Diff
from webtext.pipeline.corpus.query.snapshot import Snapshot
from webtext.pipeline.io import storage
from webtext.terminal import printable

MOST_SETTINGS = 40
GROUPED_BY = {ADDED: ", by their earlier fate", REMOVED: ", by their new fate"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="DIR", help="a finished build")
    parser.add_argument("after", metavar="DIR", help="the build to compare with it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    storage.configure({})
    diff = Diff(Snapshot(args.before), Snapshot(args.after))
    if args.json:
        groups = [group._asdict() for group in diff.groups]
        settings = {name: [before, after] for name, before, after in diff.settings}
        print(json.dumps(diff.counts | {"groups": groups, "settings": settings}))
    else:
        print(*map(printable, _lines(diff)), sep="\n")


def _lines(diff: Diff) -> Iterator[str]:
    yield f"{diff.before.manifest.kept:,} documents kept before, and {diff.after.manifest.kept:,} after"
    width = max((len(group.reason) for group in diff.groups), default=0)
    for change, count in diff.counts.items():
        yield f"{count:>11,} {change}{GROUPED_BY.get(change, '') if count else ''}"
        for group in diff.groups:
            if group.change == change:
                yield f"    {group.documents:>11,} {group.reason:{width}}  {diff.meaning(group)}"
    yield ""
    yield "Settings and inputs that differ" if diff.settings else "The settings and inputs are the same."
    for name, *values in diff.settings[:MOST_SETTINGS]:
        yield f"    {name}: {' -> '.join(json.dumps(value, ensure_ascii=False) for value in values)}"
    if len(diff.settings) > MOST_SETTINGS:
        yield f"    and {len(diff.settings) - MOST_SETTINGS:,} more, which --json lists"
