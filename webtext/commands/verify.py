"""`webtext verify`."""

import argparse

from webtext.schemas.errors import WebtextError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")


def run(args: argparse.Namespace) -> None:
    from webtext.pipeline.corpus.dataset import Dataset
    from webtext.pipeline.corpus.verify import problems

    dataset = Dataset.open(args.folder)
    if found := problems(dataset):
        raise WebtextError(f"{'; '.join(found)}. To mend a file, delete it and run the build again")
    manifest = dataset.manifest
    tokens = f", {manifest.tokens():,} tokens" if manifest.tokens() else ""
    print(f"All is well: {len(manifest.files):,} files, {manifest.kept:,} kept rows{tokens}.")
