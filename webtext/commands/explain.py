"""`webtext explain`."""

import argparse

from webtext.schemas.errors import WebtextError
from webtext.terminal import printable

MAX_STORIES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    parser.add_argument(
        "query", metavar="URL", help="any spelling of a link, or a document's id or source_id"
    )


def run(args: argparse.Namespace) -> None:
    from webtext.explain import find, story
    from webtext.pipeline.dataset import Dataset
    from webtext.pipeline.links.urls import without_credentials

    dataset = Dataset.open(args.folder)
    rows = find(dataset, args.query)
    if not rows:
        sample = dataset.manifest.sample
        why = "the inputs don't hold it" + (f", or it is outside the {sample:g} sample" if sample < 1 else "")
        raise WebtextError(f"the ledger has no row for {without_credentials(args.query)}: {why}")
    stories = [
        "\n".join(f"{label:9}{printable(text)}" for label, text in story(dataset, row))
        for row in rows[:MAX_STORIES]
    ]
    if len(rows) > MAX_STORIES:
        stories.append(f"{len(rows) - MAX_STORIES:,} more rows match.")
    print("\n\n".join(stories))
