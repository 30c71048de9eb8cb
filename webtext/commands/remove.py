"""`webtext remove`."""

import argparse

from webtext.schemas.wording import counted
from webtext.terminal import printable

MAX_LISTED = 20
OPTIONS = {
    "domain": ("NAME", "every page of this domain and its subdomains"),
    "url": ("URL", "one page, by any spelling of its address"),
    "id": ("ID", "one document, by its id or its source_id"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    for name, (metavar, about) in OPTIONS.items():
        parser.add_argument(f"--{name}", metavar=metavar, action="append", default=[], help=about)


def run(args: argparse.Namespace) -> None:
    from webtext.pipeline.corpus.dataset import Dataset
    from webtext.pipeline.corpus.explain import by_id
    from webtext.pipeline.corpus.remove import remove
    from webtext.pipeline.stages.publish import runs
    from webtext.schemas.reasons import KEPT

    found = remove(args.folder, domains=args.domain, urls=args.url, ids=args.id)
    rows = found.rows.select(["id", "source_id", "url", "reason", "duplicate_of"]).to_pylist()
    kept = [row for row in rows if row["reason"] == KEPT]
    dataset = Dataset.open(args.folder)
    print(f"Removed {counted(len(kept), 'documents')}, which leaves {dataset.manifest.kept:,}.")
    for row in kept[:MAX_LISTED]:
        print(f"  {row['id']}  {printable(row['url'] or row['source_id'] or '')}")
    if len(kept) > MAX_LISTED:
        print(f"  The ledger lists the other {len(kept) - MAX_LISTED:,}, with the reason `removed`.")
    if others := len(rows) - len(kept) + found.copies:
        print(
            f"private/ no longer holds {counted(others, 'dropped documents')}, duplicates of these included."
        )
    keepers = {row["duplicate_of"] for row in rows} - {None, *(row["id"] for row in rows)}
    for keeper in sorted(keepers)[:MAX_LISTED]:
        if any(row["reason"] == KEPT for row in by_id(dataset, keeper)):
            print(f"One of them was a duplicate of {keeper}, which stays. Remove that with --id.")
    for name in found.unmatched:
        print(f"Nothing in the ledger matches {printable(name)}")
    print("Later runs, and builds that reuse this one, will leave out whatever matches.")
    if kept:
        print("Exports and copies of this build are not changed, so make them again.")
    last_run = runs.load(dataset.folder, dataset.manifest)
    for other in last_run.reuse if last_run else ():
        print(f"This build reused {printable(other)}, which is not changed: remove them there too.")
