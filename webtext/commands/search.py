"""`webtext search`."""

import argparse
import json
import sys

from webtext.pipeline.corpus.query.snapshot import Snapshot
from webtext.pipeline.corpus.search import Hit, Search
from webtext.pipeline.io import storage
from webtext.schemas.reasons import KEPT
from webtext.schemas.wording import counted
from webtext.terminal import printable, tell

BOLD, PLAIN = "\x1b[1;31m", "\x1b[0m"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    parser.add_argument("phrase", metavar="PHRASE", help="found as it is written, in any case")
    parser.add_argument("--where", default="", metavar="SQL", help="a condition, such as \"reason = 'kept'\"")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each hit")


def run(args: argparse.Namespace) -> None:
    storage.configure({})
    snapshot, count, kept = Snapshot(args.folder), 0, 0
    phrase, where = (text.encode(errors="replace").decode() for text in (args.phrase, args.where))
    for hit in Search(snapshot, phrase, where.strip()).hits():
        print(_as_json(hit) if args.json else _as_lines(hit), flush=True)
        count, kept = count + 1, kept + (hit.reason == KEPT)
    if snapshot.has_dropped_texts:
        tell(f"Found in {counted(count, 'documents')}: {kept:,} kept, {count - kept:,} dropped.")
    else:
        tell(f"Found in {counted(count, 'kept documents')}. For dropped ones, build with --redo select.")


def _as_json(hit: Hit) -> str:
    return json.dumps(hit._asdict() | {"excerpt": "".join(hit.excerpt)})


def _as_lines(hit: Hit) -> str:
    before, match, after = map(printable, hit.excerpt)
    match = BOLD + match + PLAIN if sys.stdout.isatty() else match
    fate = KEPT if hit.reason == KEPT else f"dropped as {hit.reason}"
    return printable(f"{hit.id}  {fate}  {hit.url or hit.source_id or ''}") + f"\n    {before}{match}{after}"
