"""`webtext export`."""

import argparse
import os

from webtext.export.exporting import export
from webtext.export.formats import FORMATS
from webtext.schemas.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    parser.add_argument("--format", required=True, choices=FORMATS)
    parser.add_argument(
        "-o", "--output", required=True, metavar="DIR", help="an earlier export there is replaced"
    )
    parser.add_argument("--split", metavar="NAME", help="the split to export in place of train")
    parser.add_argument("--context", type=int, metavar="N", help="tokens in a packed row (default: 1024)")
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        default=min(8, os.cpu_count() or 1),
        help="threads (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    if args.context is not None and args.format != "packed":
        raise UsageError(f"--context is for --format packed: {args.format} has no fixed rows")
    context = 1024 if args.context is None else args.context
    if min(context, args.workers) < 1:
        raise UsageError("--context and --workers must be at least 1")
    options = {"split": args.split, "context": context, "workers": args.workers}
    print(*export(args.folder, args.output, args.format, **options), sep="\n")
