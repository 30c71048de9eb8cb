"""`webtext remove`."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from webtext.schemas.wording import counted, first_few
from webtext.terminal import printable

if TYPE_CHECKING:
    from webtext.pipeline.corpus.remove import Removal

MAX_LISTED = 20
OPTIONS = {
    "domain": ("NAME", "every page of this domain and its subdomains"),
    "url": ("URL", "one page and its copies, by any spelling of its address"),
    "id": ("ID", "one document and its copies, by its id or its source_id"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    for name, (metavar, about) in OPTIONS.items():
        parser.add_argument(f"--{name}", metavar=metavar, action="append", default=[], help=about)
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    parser.add_argument("--force", action="store_true", help="allow a public suffix, or over half the corpus")


def run(args: argparse.Namespace) -> None:
    from webtext.pipeline.corpus.remove import remove

    options = {"domains": args.domain, "urls": args.url, "ids": args.id}
    removal = remove(args.folder, **options, dry_run=args.dry_run, force=args.force)
    for line in (*_outcome(removal, args.dry_run), *_remarks(removal, args)):
        print(printable(line))


def _outcome(removal: "Removal", is_dry_run: bool) -> Iterator[str]:
    kept, verb = removal.scope.kept, "Would remove" if is_dry_run else "Removed"
    left = removal.before.manifest.kept - len(kept)
    yield f"{verb} {counted(len(kept), 'documents')}, which leaves {left:,}."
    for row in kept[:MAX_LISTED].to_pylist():
        yield f"  {row['id']}  {row['url'] or row['source_id'] or ''}"
    if len(kept) > MAX_LISTED:
        yield f"  and {len(kept) - MAX_LISTED:,} more"
    if dropped := len(removal.scope.rows) - len(kept):
        yield f"{verb} {counted(dropped, 'dropped documents')} from private/, duplicates included."


def _remarks(removal: "Removal", args: argparse.Namespace) -> Iterator[str]:
    from webtext.pipeline.corpus.remove.choosing import unmatched
    from webtext.pipeline.corpus.remove.elsewhere import earlier_builds_holding
    from webtext.pipeline.stages.publish import runs

    dataset, request, scope = removal
    for name in unmatched(dataset, scope, args.domain, args.url):
        yield f"Nothing in the ledger matches {name}"
    if request.textless:
        yield f"This build has no text of {first_few(request.textless, 3)}, so it can't recognise copies."
    if count := scope.duplicates_left:
        yield f"Other sites have {counted(count, 'duplicates')} of them, which the next run may keep."
    for folder in earlier_builds_holding(dataset, scope):
        yield f"The earlier build {folder} still holds some of them: remove them there too."
    last_run = runs.load(dataset.folder, dataset.manifest)
    for folder in last_run.reuse if last_run and request.takedowns else ():
        yield f"This build reused {folder}, which is not changed: remove them there too."
    if args.dry_run:
        why = removal.why_force_is_needed()
        yield "Nothing was changed." + (f" It will need --force: {why}." if why else "")
        return
    yield "Later runs leave out whatever matches."
    yield "So do builds that name this one in --reuse or dedup.against, at their next `build` or `remove`."
    if len(scope.kept):
        yield "Exports and copies of this build are not changed, so make them again."
